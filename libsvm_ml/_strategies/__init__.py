"""One object for each strategy: its subproblems, and its voting."""

from .orders import ranking
from .strategy import ClassOrder, Strategy, row_counts, strategy_class, strategy_for, strategy_named
from .voting import Tally, full_votes, pair_index
