"""Upstream's parameter, problem and model structs, to and from our arrays."""

from __future__ import annotations

import ctypes as c
from collections.abc import Sequence
from typing import Any

import numpy as np
from libsvm.svm import svm_model, svm_node, svm_parameter
from scipy import sparse

from .._base import Array, Sparse, csr, dense
from .._kernels import Kernel, kernel_named
from .._model import Blocks
from .._names import KERNELS, SVM_TYPES
from .memory import NODE, Nodes

_DOUBLE_FIELDS = ("rho", "probA", "probB", "prob_density_marks")


def new_parameter(svm_type: str, kernel: Kernel) -> Any:
    param = svm_parameter.__new__(svm_parameter)  # __init__ would reset the print hook
    param.svm_type, param.kernel_type = SVM_TYPES.index(svm_type), KERNELS.index(kernel.name)
    param.gamma, param.degree, param.coef0, param.C = kernel.gamma, kernel.degree, kernel.coef0, 1
    return param


def copy_parameter(param: Any) -> Any:
    """A plain svm_parameter with the same fields and attributes."""
    copy = svm_parameter.from_buffer_copy(param)
    copy.__dict__.update(param.__dict__)
    count = param.nr_weight
    set_weights(copy, param.weight_label[:count], param.weight[:count])
    return copy


def set_weights(param: Any, labels: Sequence[int], weights: Sequence[float]) -> None:
    param.nr_weight = count = len(labels)
    param.weight_label, param.weight = (c.c_int * count)(*labels), (c.c_double * count)(*weights)


def kernel_of(param: Any) -> Kernel:
    return kernel_named(KERNELS[param.kernel_type], param.gamma, param.degree, param.coef0)


def to_struct(blocks: Blocks, param: Any = None) -> Any:
    """A pointer to an svm_model, which keeps the NumPy memory behind it alive."""
    model = svm_model()
    model.param = new_parameter(blocks.svm_type, blocks.kernel) if param is None else param
    model.nr_class, model.l = blocks.classes, len(blocks.vector_of)
    nodes = Nodes(blocks.vectors, blocks.kernel)
    coef = np.ascontiguousarray(dense(blocks.coef.T))
    rows = blocks.training_rows
    fields = {
        "SV": (nodes.pointers[blocks.vector_of], np.int64),
        "sv_coef": (coef.ctypes.data + 8 * model.l * np.arange(len(coef)), np.int64),
        "label": (blocks.labels, np.intc),
        "nSV": (blocks.sizes, np.intc),
        "sv_indices": (None if rows is None else rows + 1, np.intc),
    } | {name: (getattr(blocks, name), np.float64) for name in _DOUBLE_FIELDS}
    model.memory = [nodes, coef, param]
    for name, (values, dtype) in fields.items():
        if values is not None:
            array = np.array(values, dtype=dtype)
            model.memory.append(array)
            setattr(model, name, array.ctypes.data_as(type(getattr(model, name))))
    return c.pointer(model)


def from_struct(model: Any) -> Blocks:
    """Copy out a model that upstream trained or loaded."""
    classes, lines = model.nr_class, model.l
    pairs = classes * (classes - 1) // 2

    def copied(pointer: Any, count: int) -> Any:
        return np.array(pointer[:count]) if pointer else None

    if not classes:
        raise ValueError("this svm_model is empty")
    kernel = kernel_of(model.param)
    vectors = from_node_arrays(model.SV[:lines])
    coef = np.array([model.sv_coef[row][:lines] for row in range(classes - 1)])
    return Blocks(
        svm_type=SVM_TYPES[model.param.svm_type],
        kernel=kernel,
        rho=np.array(model.rho[:pairs]),
        coef=sparse.csr_array(coef.reshape(classes - 1, lines).T),
        vectors=kernel.saved_part(vectors),
        vector_of=np.arange(lines),
        labels=copied(model.label, classes),
        sizes=copied(model.nSV, classes),
        probA=copied(model.probA, pairs),
        probB=copied(model.probB, pairs),
        prob_density_marks=copied(model.prob_density_marks, 10),
    )


def from_problem(problem: Any) -> tuple[Array, Sparse]:
    """The labels and rows of an svm_problem; column j is feature j."""
    space = problem.x_space
    nodes = space if isinstance(space, np.ndarray) else np.frombuffer(b"".join(space), NODE)
    return np.array(problem.y[: problem.l]), _from_nodes(nodes)


def is_node_array(row: Any) -> bool:
    return isinstance(row, c.Array | c.POINTER(svm_node))


def from_node_arrays(rows: Any) -> Sparse:
    """Node arrays, or pointers to them; column j is feature j."""
    pieces = []
    for row in rows:
        length = 0
        while row[length].index != -1:
            length += 1
        pieces.append(c.string_at(row, (length + 1) * NODE.itemsize))
    return _from_nodes(np.frombuffer(b"".join(pieces), NODE))


def _from_nodes(nodes: Array) -> Sparse:
    real = nodes["index"] != -1
    ends = np.flatnonzero(~real)
    indices = nodes["index"][real]
    if indices.min(initial=0) < 0:
        raise ValueError("feature indices must not be negative")
    starts = np.append(0, ends - np.arange(len(ends)))
    return csr(nodes["value"][real], indices, starts, int(indices.max(initial=0)) + 1)
