"""The only ctypes: LibSVM's binary trainer, and its structs."""

from .memory import KernelTable, Nodes
from .structs import (
    copy_parameter,
    from_node_arrays,
    from_problem,
    from_struct,
    is_node_array,
    kernel_of,
    set_weights,
    to_struct,
)
from .trainer import HAS_OPENMP, Settings, seed_libsvm, set_openmp_threads, train_binary
