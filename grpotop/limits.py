"""Bounds on input. All are our own choice, set well above real use."""

MAX_RECORD_BYTES = 16 << 20
MAX_METRICS = 20_000
MAX_DOCUMENT_BYTES = 256 << 20
MAX_DUMP_BYTES = 512 << 20
MAX_DUMP_LINE_BYTES = 128 << 20  # A line may hold a whole batch.
MAX_RUNS = 500
MAX_NESTING = 32
MAX_STEP = 2**53  # Charts place steps with floats, which are exact up to here.
WORKING_FOLDER_DEPTH = 3
"""How many folders above its logs a job may have been started."""
