"""Folds, measures, thresholds and the search."""

from .choosing import Goal, choose_options
from .folds import splits_of
from .measures.outcome import CUTOFFS, Conventions, Outcome, Truth, measure_named
from .measures.per_label import per_label_report
from .validation import cross_validated, tested_on
