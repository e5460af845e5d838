"""The immutable values that the rest of grpotop passes around. Threads share them freely."""
