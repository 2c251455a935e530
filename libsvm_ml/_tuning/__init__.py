"""Folds, measures, thresholds and the search."""
