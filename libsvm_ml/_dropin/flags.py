"""Parses svm-train's flags, for the command line and for `svmutil` alike. It loads no NumPy."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, NoReturn

from .._utils.names import KERNELS, STRATEGIES


def joined(words: Sequence[str]) -> list[str]:
    """Join flags to their values.

    argparse knows neither -w3 nor values like -1e-3, but it knows flag=value.
    """
    joined: list[str] = []
    for word in words:
        flag = joined[-1] if joined else ""
        if re.fullmatch(r"-w[-+]?[0-9]+", flag):
            joined[-1] = f"-wi={flag[2:]}:{word}"
        elif re.fullmatch(r"-[a-pr-z]|--(shift-)?threshold|--labels", flag) and re.match(
            r"-[0-9.]", word
        ):
            joined[-1] = f"{flag}={word}"
        else:
            joined.append(word)
    return joined


def several(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def values(text: str) -> Any:
        converted = list(map(convert, text.split(",")))
        return converted if len(converted) > 1 else converted[0]

    return values


def _kernel(text: str) -> str:
    if text not in tuple("01234"):
        raise argparse.ArgumentTypeError(f"expected 0, 1, 2, 3 or 4, got {text!r}")
    return KERNELS[int(text)]


def _weight(text: str) -> tuple[int, float]:
    try:
        label, weight = text.split(":")
        return int(label), float(weight)
    except ValueError:
        raise argparse.ArgumentTypeError("expected a label number and a weight: -w3 10") from None


def number_words(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected numbers with commas between, got {text!r}"
        ) from None


class Flag(NamedTuple):
    name: str  # the keyword of `train`, where it has one
    field: str  # of svm_parameter
    convert: Callable[[str], Any]
    metavar: str
    help: str
    choices: range | None = None


_TYPES = "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (0)"
_KERNELS = "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (2)"
_CACHE = "cache of -s 2, 3 and 4 (100); else see --memory-mb"
_WEIGHTS = (
    "multiply C by WEIGHT for label i, as in -w3 10; the virtual label is the largest plus "
    "one, and named labels count from 1"
)
FLAGS = {
    "-s": Flag("svm_type", "svm_type", int, "TYPE", _TYPES, range(5)),
    "-t": Flag("kernel", "kernel_type", _kernel, "KERNEL", _KERNELS),
    "-c": Flag("C", "C", float, "COST", "the C of C-SVC and regression (1)"),
    "-g": Flag("gamma", "gamma", float, "GAMMA", "gamma in the kernel (1 / features)"),
    "-d": Flag("degree", "degree", int, "DEGREE", "degree of the polynomial (3)"),
    "-r": Flag("coef0", "coef0", float, "COEF0", "coef0 in the kernel (0)"),
    "-n": Flag("nu", "nu", float, "NU", "the nu of -s 1, 2 and 4 (0.5)"),
    "-p": Flag("epsilon", "p", float, "EPSILON", "epsilon in the loss of epsilon-SVR (0.1)"),
    "-e": Flag("tol", "eps", float, "TOL", "stopping tolerance (0.001)"),
    "-m": Flag("cache", "cache_size", float, "MB", _CACHE),
    "-h": Flag("shrinking", "shrinking", int, "0|1", "shrinking (by the problem's size)", range(2)),
    "-b": Flag("probability", "probability", int, "0|1", "fit probabilities (0)", range(2)),
    "-v": Flag("folds", "nr_fold", int, "N", "cross-validate in N folds, and save nothing"),
}


def add_flags(group: Any, flags: dict[str, Flag]) -> None:
    """Add svm-train's flags to an argparse parser, whose words must pass through `joined`."""
    for names, (name, _, convert, metavar, text, choices) in flags.items():
        group.add_argument(
            *names.split(), dest=name, type=convert, metavar=metavar, help=text, choices=choices
        )
    group.add_argument(
        "-wi", dest="label_weights", type=_weight, action="append", metavar="WEIGHT", help=_WEIGHTS
    )


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"Wrong options: {message}")


def parse_flags(words: Sequence[str]) -> argparse.Namespace:
    """Parse the options of `svm_train`."""
    return _parsed(tuple(words))


@lru_cache(maxsize=256)
def _parsed(words: tuple[str, ...]) -> argparse.Namespace:
    """Parse and remember the options, since parsing takes as long as a small fit."""
    return _parser().parse_args(joined(words))


@cache
def _parser() -> _Parser:
    parser = _Parser(add_help=False, allow_abbrev=False)
    add_flags(parser, FLAGS)
    parser.add_argument("-q", dest="quiet", action="store_true")
    parser.add_argument("--strategy", choices=STRATEGIES)
    return parser
