"""The problem and parameter objects of `svmutil`."""

from __future__ import annotations

from typing import Any

from libsvm import svmutil as upstream
from scipy import sparse

from .._base import Options, check_choice, check_integer
from .._data import as_matrix
from .._libsvm import copy_parameter
from .._names import KERNELS, STRATEGIES
from .rows import is_flat


class svm_problem(upstream.svm_problem):  # type: ignore[misc]
    """Upstream's class, which also takes a list of labels for each row."""

    def __init__(self, y: Any, x: Any, isKernel: bool = False) -> None:
        self.label_lists = None
        if not is_flat(y):
            self.label_lists, y = y, [0] * (y.shape[0] if sparse.issparse(y) else len(y))
        if sparse.issparse(x):
            x = sparse.csr_matrix(as_matrix(x)[0], copy=True)
        super().__init__(y, x, isKernel)


class svm_parameter(upstream.svm_parameter):  # type: ignore[misc]
    """Upstream's class, which also takes `--strategy NAME`."""

    def set_to_default_values(self) -> None:
        super().set_to_default_values()
        self.__dict__.pop("strategy", None)

    def parse_options(self, options: Any) -> None:
        if not isinstance(options, str | list):
            raise TypeError("options must be a string or a list")
        words = options.split() if isinstance(options, str) else list(map(str, options))
        ours, theirs = None, []
        remaining = iter(words)
        for word in remaining:
            name, equals, value = word.partition("=")
            if word == "-q":
                theirs.append(word)
                continue
            if name != "--strategy" and word[:2] != "-w" and word not in _FLAGS:
                raise ValueError(f"Wrong options: unknown option {word!r}")
            value = value if equals else next(remaining, "")
            if not value:
                raise ValueError(f"Wrong options: {word} needs a value")
            if name == "--strategy":
                check_choice("strategy", value, STRATEGIES)
                ours = value
                continue
            if word in ("-s", "-t") and value not in tuple("01234"):
                raise ValueError(f"Wrong options: {word} must be 0, 1, 2, 3 or 4, got {value!r}")
            theirs += [word, value]
        super().parse_options(theirs)
        if ours:
            self.strategy = ours


_FLAGS = {f"-{letter}" for letter in "stdgrnmcephbv"}


def as_parameter(param: Any) -> Any:
    """A copy that we may change."""
    if not isinstance(param, upstream.svm_parameter):
        param = svm_parameter(param)
    check_integer("svm_type (-s)", param.svm_type, 0, 4)
    check_integer("kernel_type (-t)", param.kernel_type, 0, 4)
    check_integer("shrinking (-h)", param.shrinking, 0, 1)
    if param.cross_validation:
        check_integer("the number of folds (-v)", param.nr_fold, 2)
    return copy_parameter(param)


def options_of(param: Any) -> Options:
    weights: dict[int, float] = {}
    for at in range(param.nr_weight):
        weights[param.weight_label[at]] = weights.get(param.weight_label[at], 1) * param.weight[at]
    is_nu = param.svm_type == upstream.svm_forms.NU_SVC
    return Options(
        strategy=getattr(param, "strategy", None),
        kernel=KERNELS[param.kernel_type],
        C=1.0 if is_nu else param.C,
        gamma=param.gamma,
        degree=param.degree,
        coef0=param.coef0,
        nu=param.nu if is_nu else None,
        tol=param.eps,
        class_weight=weights,
        probability=param.probability,
        progress=False if param.print_func else None,
        shrinking=bool(param.shrinking),
    )
