"""Where LibSVM gets its kernel values: one file for each source, and one for the choice."""
