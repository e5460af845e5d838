"""How a job ended, from what its console holds after the last sign of progress.

`finder.py` is the way in. It takes the console's last lines (`lines.py`), picks out Python's tracebacks
(`tracebacks.py`) and the lines that the table in `signatures.py` knows, and makes a clue of each
(`clues.py`). Some clue must show that the job is over. `root_cause.py` then chooses the one that caused the
others.
"""
