"""The Textual app.

Key presses change the user's `Choices`. The views draw the monitor's latest snapshot according to those
choices.
"""
