"""Folds, measures, thresholds and the search."""

from .folds import fold_numbers, splits_for, splits_of
from .goal import Goal
from .measures import CLASS_MEASURES, measure_named, measured, per_label_report, report_of
from .outcome import CUTOFFS, Conventions, Outcome, Truth
from .search import search
from .thresholds import precision_recall_curve
from .validation import cross_validated, outcome_of, read_from, rows_of, tested_on
