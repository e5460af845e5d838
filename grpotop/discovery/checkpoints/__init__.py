"""Finds the checkpoints that a run has on disk."""
