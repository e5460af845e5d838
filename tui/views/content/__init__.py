"""What the views show: their tables, texts and notes. Nothing here handles a key."""
