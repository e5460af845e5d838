"""Watches processes, Slurm and GPUs, and judges a run's state and ending."""
