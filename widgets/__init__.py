"""What is on screen. Each widget draws what it is given, and does no I/O."""
