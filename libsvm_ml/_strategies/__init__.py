"""One object for each strategy: its subproblems, and its voting."""

from .named import strategy_class, strategy_for, strategy_named
from .probabilities import fit_sigmoid, sigmoid
from .strategy import ClassOrder, Strategy, row_counts
from .voting import Tally, full_votes, pair_index, ranking
