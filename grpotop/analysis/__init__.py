"""Works out what a run's series show: trends, health, rankings and timing. It has no I/O and no clock."""
