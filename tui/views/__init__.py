"""One module for each page. `tui/pages.py` lists them."""
