"""Groups logs into runs, merges them, and gives each run its name and state. Uses no I/O and no clock."""
