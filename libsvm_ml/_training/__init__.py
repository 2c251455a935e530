"""From options to solved subproblems."""

from .splits import Split
from .trainer import Trainer, trainer_for
