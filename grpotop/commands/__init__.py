"""The commands that print and exit, one module each. None of them loads Textual."""
