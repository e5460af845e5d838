"""The tables, texts and notes that the views show. No module here handles keys."""
