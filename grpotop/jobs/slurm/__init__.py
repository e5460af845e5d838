"""The user's Slurm jobs.

`squeue.py` asks for them, `records.py` reads the answer, and `output_files.py` finds where each job writes.
"""
