"""Folds, measures, thresholds and the search."""

from .choosing import choose_options
from .folds import fold_numbers
from .goal import Goal, part_candidates
from .measures.outcome import CUTOFFS, Conventions, Outcome, Truth, measure_named
from .measures.per_label import per_label_report
from .splitting import splits_for, splits_of
from .thresholds import precision_recall_curve
from .validation import cross_validated, tested_on
