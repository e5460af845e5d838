"""Finds sources, follows them, and groups and merges them into runs. All file handling is here."""
