"""How things look: colours, symbols, their ASCII replacements, and the style of each metric."""
