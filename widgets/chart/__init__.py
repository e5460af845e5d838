"""Draws one chart: its axes, lines, bands and legend."""
