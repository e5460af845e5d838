"""Reads files as they grow or are rewritten. Nothing here starts a thread or decides when to read."""
