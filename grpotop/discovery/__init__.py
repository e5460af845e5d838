"""Finds the files and folders that are worth reading."""
