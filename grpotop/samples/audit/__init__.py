"""Works out what a run's reward really pays for.

`step` counts one step's samples, with the help of `ranking` and `endings`. `totals` adds the steps up, and
`answers` puts the result into words.
"""
