"""Kernel values between rows: one object for each kind of kernel."""

from .gradients import squared_gradients
from .kernel import Kernel, Rows
from .kinds import kernel_named
from .points import DENSE_ABOVE
from .precomputed import Precomputed, serial_numbers
