"""The merger, the trained classifier, and prediction."""

from .blocks import Blocks, from_blocks, stock_classifier, to_blocks
from .classifier import Classifier
from .functions import Solutions
from .merger import merge
from .sigmoids import fit_sigmoid, sigmoid
from .support import linear_functions, support_of
