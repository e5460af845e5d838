"""Works out what a run's series show: trends, health, rankings and timing. It does no I/O, and has no clock."""
