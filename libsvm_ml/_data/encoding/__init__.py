"""Turns columns into the features that LibSVM gets."""
