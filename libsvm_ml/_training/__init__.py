"""From options to solved subproblems."""

from .jobs import InfeasibleNuError, Split, encoded, make_job
from .trainer import HeldOut, fit, held_out
from .workspace import Workspace, workspace_for
