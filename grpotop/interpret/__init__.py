"""Decides what a log's columns mean. It does no I/O, and has no clock."""
