"""The drawing of one chart: its axes, lines, bands and legend."""
