"""Holds the folds, the measures, the thresholds and the search."""
