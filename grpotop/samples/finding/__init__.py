"""Finds the files, or the parts of one, that hold each step's samples."""
