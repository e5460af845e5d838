"""Finds, reads and sums up the completions that trainers dump."""
