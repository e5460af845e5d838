"""The binary containers that some formats are stored in."""
