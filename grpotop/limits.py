"""Bounds on input. All are our own choice, set well above real use."""

MAX_RECORD_BYTES = 16 << 20
"""The longest single record of a log, such as one line."""
MAX_METRICS = 20_000
"""The most metrics in one log."""
MAX_DOCUMENT_BYTES = 256 << 20
"""The largest file that has to be parsed in one piece, such as a JSON object."""
MAX_DOCUMENT_VALUES = 10_000_000
"""The most values in such a file. Each takes 50 to 100 bytes once parsed, however short its text is."""
MAX_DUMP_BYTES = 512 << 20
"""The most bytes of samples that are read in one piece."""
MAX_DUMP_LINE_BYTES = 128 << 20
"""The longest line of a file of samples. One line may hold a whole batch."""
MAX_PROMPTS = 3000
"""The most prompts of a run that get a history. The most visited ones are chosen."""
MAX_RUNS = 500
"""The most runs in one file."""
MAX_NESTING = 32
"""The deepest nesting of objects in a row."""
MAX_STEP = 2**53
"""The highest step. Charts position steps with floats, which hold integers exactly up to here."""
WORKING_FOLDER_DEPTH = 3
"""How many levels above its logs a job's working directory may be."""
MAX_UNPACKED_BYTES = 512 << 20
"""The most bytes that a compressed log may unpack to."""
MAX_COPIED_BYTES = 2 << 30
"""The most bytes that are kept of a pipe or a tmux pane."""
