"""Turns the rows of a dump into samples."""
