"""The merger, the trained classifier, and prediction."""

from .blocks import Blocks, from_blocks, stock_classifier, to_blocks
from .classifier import Classifier
from .description import classifier_facts, importances
from .merger import Solved, merge
