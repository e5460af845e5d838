"""The boxes that hold lists, text and grids of charts."""
