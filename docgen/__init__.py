"""Writes the tables of docs/reference from the code. `make docs` runs it.

A page holds a table between `<!-- generated: NAME ARGUMENT… -->` and `<!-- end -->`, where NAME
is a function that `pages.py` lists. The rest of the page is written by hand, and left alone.
"""
