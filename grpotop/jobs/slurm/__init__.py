"""Lists the user's Slurm jobs.

`squeue.py` runs squeue, `records.py` parses its output, and `output_files.py` finds where each job writes.
"""
