"""From options to solved subproblems."""

from .jobs import InfeasibleNuError
from .splits import Split
from .trainer import HeldOut, Trainer, trainer_for
