"""One module for each format of log: how to recognise it, how to read it, and where it lies on disk.

A reader turns bytes into named cells and hands them to `grpotop.interpret`, which decides what they mean.
"""
