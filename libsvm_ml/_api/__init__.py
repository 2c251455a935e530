"""Holds the public functions and `Model`, which check arguments and call the layers below."""
