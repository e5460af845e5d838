"""Bytes to records: one module a format, each incremental and free of file handling."""
