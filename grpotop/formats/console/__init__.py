"""Console output under any name: metrics lines and progress bars among any amount of noise."""
