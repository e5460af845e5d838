"""Works out how a job ended, from what its console printed after the last sign of progress.

`finder.py` is the entry point. It parses the console's last lines (`lines.py`), picks out Python tracebacks
(`tracebacks.py`) and the lines that match the table in `signatures.py`, and makes a clue of each
(`clues.py`). If any clue shows that the job is over, `root_cause.py` chooses the one that caused the others.
"""
