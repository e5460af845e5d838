"""How things look: colours, symbols, their ASCII stand-ins, and the style of each metric."""
