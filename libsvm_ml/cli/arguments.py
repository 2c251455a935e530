"""The command line's grammar. Options that `train` also has keep its names as `dest`."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from ..params import SCALINGS, STRATEGIES

PROGRAM = "libsvm-ml"
_EXAMPLES = f"""examples:
  {PROGRAM} tune emotions-train.arff emotions.model
  {PROGRAM} train -c 4 -g 0.25 --scale minmax emotions-train.arff emotions.model
  {PROGRAM} evaluate emotions-test.arff emotions.model
  {PROGRAM} predict emotions-test.arff emotions.model predictions.txt

See `{PROGRAM} COMMAND --help` for the options."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}; see `{self.prog} --help`\n")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog=PROGRAM,
        description="Multilabel and multiclass kernel SVMs on top of LibSVM.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    parsers = {}
    for define in (_train, _predict, _evaluate, _tune):
        name, summary = define.__name__[1:], _SUMMARIES[define.__name__[1:]]
        command = parsers[name] = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            usage=f"%(prog)s [options] {_OPERANDS[name]}",
            add_help=False,  # -h is LibSVM's flag for shrinking
            allow_abbrev=False,
        )
        command.add_argument(
            "data", metavar="DATA", help="LibSVM text or ARFF; - is standard input"
        )
        define(command)
        _common(command)
    if not argv or argv[0] not in parsers:
        return parser.parse_args(argv or ["--help"])
    words = ["--help"] if list(argv[1:]) == ["-h"] else _joined(argv[1:])
    return parsers[argv[0]].parse_intermixed_args(words, argparse.Namespace(command=argv[0]))


_SUMMARIES = {
    "train": "train a model, with svm-train's flags",
    "predict": "write each row's predicted labels",
    "evaluate": "print a model's measures on labelled data",
    "tune": "choose scaling, C, gamma and thresholds by cross-validation, and train",
}
_OPERANDS = {
    "train": "DATA [MODEL]",
    "predict": "DATA MODEL OUTPUT",
    "evaluate": "DATA MODEL",
    "tune": "DATA [MODEL]",
}


def _train(parser: argparse.ArgumentParser) -> None:
    svm, ours = _training(parser)
    svm("-c", dest="C", type=float, metavar="COST", help="the C of C-SVC and regression (1)")
    svm("-g", dest="gamma", type=float, help="gamma in the kernel (1 / features)")
    svm("-p", dest="epsilon", type=float, help="epsilon in the loss of epsilon-SVR (0.1)")
    svm("-v", dest="folds", type=int, metavar="N", help="cross-validate in N folds; save nothing")
    ours("--scale", choices=SCALINGS, help="scale the features, in prediction too")
    ours("--pair-c", dest="pair_C", type=_numbers, metavar="C,C,...",
         help="other values of C, among which each subproblem chooses")  # fmt: skip
    ours("--json", action="store_true", help="with -v, print the measures as JSON")
    _conventions(ours)


def _tune(parser: argparse.ArgumentParser) -> None:
    svm, ours = _training(parser)
    svm("-c", dest="C", type=_numbers, metavar="C,C,...", help="the values to try (automatic)")
    svm("-g", dest="gamma", type=_numbers, metavar="G,G,...", help="the values to try (automatic)")
    svm("-v", "--folds", type=int, metavar="N", help="folds (3; below 500 rows, 5 drawn twice)")
    ours("--scale", choices=("none", *SCALINGS), help="use this scaling (automatic)")
    ours("--metric", help="any measure that evaluate prints (micro_f1, or accuracy)")
    ours("--per-pair", action="store_true", help="let each subproblem choose its own C")
    ours("--plot", metavar="FILE.png", help="draw the scores over C and gamma")


def _training(parser: argparse.ArgumentParser) -> tuple[Any, Any]:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        help="by default DATA's name plus .model, in this folder",
    )
    svm = parser.add_argument_group("svm-train's options (default)").add_argument
    svm("-s", dest="svm_type", type=int, choices=range(5), default=0, metavar="TYPE",
        help="0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (0)")  # fmt: skip
    svm("-t", dest="kernel_type", type=int, choices=range(5), default=2, metavar="KERNEL",
        help="0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (2)")  # fmt: skip
    svm("-d", dest="degree", type=int, help="degree of the polynomial (3)")
    svm("-r", dest="coef0", type=float, help="coef0 in the kernel (0)")
    svm("-n", dest="nu", type=float, help="the nu of -s 1, 2 and 4 (0.5)")
    svm("-e", dest="tol", type=float, help="stopping tolerance (0.001)")
    svm("-m", dest="cache", type=float, metavar="MB",
        help="cache for -s 2, 3 and 4 (100); classification uses --memory-mb")  # fmt: skip
    svm("-h", dest="shrinking", type=int, choices=(0, 1), help="shrinking (by the problem's size)")
    svm("-b", dest="probability", type=int, choices=(0, 1), help="fit probabilities (0)")
    svm("-wi", dest="weights", type=_weight, action="append", metavar="WEIGHT",
        help="multiply C by WEIGHT for label i, as in -w3 10; the virtual label is the largest "
        "plus one, and named labels count from 1")  # fmt: skip
    ours = parser.add_argument_group("further options").add_argument
    ours("--strategy", choices=STRATEGIES, metavar="NAME",
         help=f"{', '.join(STRATEGIES)} (pairwise if each row has one label, else calibrated)")  # fmt: skip
    ours("--class-weight", choices=["balanced"], help="weight labels by their rarity")
    ours("--threshold", type=_numbers, metavar="T[,T,...]",
         help="what a value against the virtual label must exceed; one, or one for each label")  # fmt: skip
    ours("--seed", type=int, help="for all folds (0)")
    ours("--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster")
    return svm, ours


def _predict(parser: argparse.ArgumentParser) -> None:
    add = _decoding(parser)
    add("output", metavar="OUTPUT", help="a line for each row; - is standard output")
    add(
        "-b", dest="probability", type=int, choices=(0, 1), help="add probabilities, as svm-predict"
    )
    add("--ranking", action="store_true",
        help="add two tab-separated fields: all labels from best to worst, and their confidences")  # fmt: skip
    add(
        "--decoder",
        choices=("vote", "dag"),
        default="vote",
        help="for single-label pairwise models",
    )


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = _decoding(parser)
    add("--json", action="store_true", help="print JSON")
    add("--per-label", action="store_true", help="add each label's own measures")
    _conventions(add)


def _decoding(parser: argparse.ArgumentParser) -> Any:
    add = parser.add_argument
    add("model", metavar="MODEL", help="from train, tune or svm-train")
    add("--top-k", type=int, metavar="K", help="predict exactly the K best labels")
    add("--min-labels", type=int, default=0, metavar="N", help="predict at least N labels")
    add(
        "--strategy",
        choices=STRATEGIES,
        metavar="NAME",
        help="of a model that does not name its own",
    )
    return add


def _conventions(add: Any) -> None:
    add("--at", type=_integers, default=[1, 3, 5], metavar="K,K,...",
        help="cut-offs for precision and nDCG (1,3,5)")  # fmt: skip
    add("--zero-division", type=int, choices=(0, 1), default=0,
        help="a rate's value when truth and prediction are both empty (0; Mulan has 1)")  # fmt: skip


def _common(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("common options").add_argument
    add("--labels", help="the labels of an ARFF file: Mulan's XML, NAME,NAME,..., or a count "
        "(N: the first N attributes, -N: the last N); by default an XML beside DATA, or MEKA's -C")  # fmt: skip
    add("--ignore", action="append", default=[], metavar="NAME", help="leave out an ARFF attribute")
    add("--jobs", dest="n_jobs", type=int, metavar="N", help="cores to use (all)")
    add(
        "--memory-mb",
        type=float,
        metavar="MB",
        help="budget for kernel values (60%% of what is free)",
    )
    add("-q", dest="quiet", action="store_true", help="print only results, warnings and errors")
    add("--help", action="help", help="show this help")


def label_choice(text: str | None) -> Any:
    """--labels as `read_dataset` takes it."""
    if text is None or text.lower().endswith(".xml") or Path(text[:255]).is_file():
        return text
    if re.fullmatch(r"[-+]?[0-9]+", text):
        return int(text)
    return next(csv.reader([text], skipinitialspace=True), [])


def _joined(words: Sequence[str]) -> list[str]:
    """argparse knows neither -w3 nor values like -1e-3, but it understands flag=value."""
    joined: list[str] = []
    for word in words:
        flag = joined[-1] if joined else ""
        if re.fullmatch(r"-w[-+]?[0-9]+", flag):
            joined[-1] = f"-wi={flag[2:]}:{word}"
        elif re.fullmatch(r"-[a-pr-z]|--threshold|--labels", flag) and re.match(r"-[0-9.]", word):
            joined[-1] = f"{flag}={word}"
        else:
            joined.append(word)
    return joined


def _weight(text: str) -> tuple[int, float]:
    try:
        label, weight = text.split(":")
        return int(label), float(weight)
    except ValueError:
        raise argparse.ArgumentTypeError("expected a label number and a weight: -w3 10") from None


def _numbers(text: str) -> list[float]:
    try:
        return [float(word) for word in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"expected numbers with commas between, got {text!r}"
        ) from None


def _integers(text: str) -> list[Any]:
    return [int(number) if number.is_integer() else number for number in _numbers(text)]
