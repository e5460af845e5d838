"""Reads what a trainer prints to its tmux pane.

- `outputs` decides which pane, if any, belongs to each launch.
- `tmux` takes a capture of a pane's text, with tmux's read-only commands.
- `launch_lines` finds where the trainer's own lines begin and end, so that no other work is shown.
- `transcript` turns successive captures into the lines that are new, and the state of the progress bar.

`grpotop.interpret.pane_steps` gives the rows their steps, and `grpotop.follow.pane_log` joins it all up.
"""
