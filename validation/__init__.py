"""Checks of the physics that take too long for the tests. Each prints a table of the docs."""
