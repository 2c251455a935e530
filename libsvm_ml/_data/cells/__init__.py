"""Decides what the cells of a table mean."""
