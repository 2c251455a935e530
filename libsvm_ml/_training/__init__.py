"""From options to solved subproblems."""

from .splits import Split
from .trainer import HeldOut, Trainer, trainer_for
