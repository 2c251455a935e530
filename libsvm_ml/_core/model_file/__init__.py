"""Reads and writes the model file: LibSVM's layout, its text format, and our trailer."""
