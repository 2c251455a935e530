"""The command line's grammar. Options that `train` also has keep its names as `dest`."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._names import KERNELS, SCALINGS, STRATEGIES

PROGRAM = "libsvm-ml"
_Add = Callable[..., None]
_EXAMPLES = f"""examples:
  {PROGRAM} tune --tags topics --ignore id tickets.csv tickets.model
  {PROGRAM} predict new-tickets.csv tickets.model predictions.csv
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
    for name, (define, operands, summary) in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=summary[0].upper() + summary[1:] + ".",
            usage=f"%(prog)s [options] {operands}",
            add_help=False,  # -h is LibSVM's flag for shrinking
            allow_abbrev=False,
        )
        _adder(command)(
            "data", "CSV, TSV, Parquet, ARFF or LibSVM text; - is standard input", "DATA"
        )
        define(command)
        _common(_adder(command.add_argument_group("common options")))
    if not argv or argv[0] not in _COMMANDS:
        return parser.parse_args(argv or ["--help"])
    words = ["--help"] if list(argv[1:]) == ["-h"] else _joined(argv[1:])
    chosen: argparse.ArgumentParser = commands.choices[argv[0]]
    return chosen.parse_intermixed_args(words, argparse.Namespace(command=argv[0]))


def _adder(group: Any) -> _Add:
    def add(flags: str, text: str, metavar: str | None = None, **keywords: Any) -> None:
        keywords |= {"metavar": metavar} if metavar else {}
        group.add_argument(*flags.split(), help=text, **keywords)

    return add


def _train(parser: argparse.ArgumentParser) -> None:
    svm, add = _training(parser)
    _shapes(svm, add, lambda convert: convert, "")
    svm("-c", "the C of C-SVC and regression (1)", "COST", dest="C", type=float)
    svm("-g", "gamma in the kernel (1 / features)", dest="gamma", type=float)
    svm("-p", "epsilon in the loss of epsilon-SVR (0.1)", dest="epsilon", type=float)
    svm("-v", "cross-validate in N folds, and save nothing", "N", dest="folds", type=int)
    add("--scale", "scale the features, in prediction too", choices=SCALINGS)
    add("--pair-c", "other Cs for each subproblem to try", "C,...", dest="pair_C", type=_numbers)
    add("--json", "with -v, print the measures as JSON", action="store_true")
    _conventions(add)


def _tune(parser: argparse.ArgumentParser) -> None:
    svm, add = _training(parser)
    _shapes(svm, add, _several, ",...")
    svm("-c", "the values to try (automatic)", "C,...", dest="C", type=_numbers)
    svm("-g", "the values to try (automatic)", "GAMMA,...", dest="gamma", type=_numbers)
    svm("-v --folds", "folds (3; below 500 rows, 5 drawn twice)", "N", type=int)
    add("--scale", "use this scaling (auto; with -g, none)", choices=("auto", "none", *SCALINGS))
    add("--metric", "any measure that evaluate prints (micro_f1, or accuracy)")
    add("--thorough", "also try --scale steps and l2, and --min-labels 1", action="store_true")
    add("--per-pair", "let each subproblem choose its own C", action="store_true")
    add("--plot", "draw the scores over C and gamma", "FILE.png")
    add("--min-precision", "the least micro-precision on held-out rows", "P", type=float)
    add("--json", "print the result as JSON", action="store_true")
    _zero_division(add)


def _shapes(svm: _Add, add: _Add, each: Callable[[Any], Any], more: str) -> None:
    """The options of which `tune` takes several."""
    kernels = "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed (2)"
    svm("-t", kernels, f"KERNEL{more}", dest="kernel", type=each(_kernel))
    svm("-d", "degree of the polynomial (3)", f"DEGREE{more}", dest="degree", type=each(int))
    svm("-n", "the nu of -s 1, 2 and 4 (0.5)", f"NU{more}", dest="nu", type=each(float))
    balanced = "balanced weights labels by their rarity (none)"
    add("--class-weight", balanced, f"balanced|none{more}", type=each(_class_weight))


def _training(parser: argparse.ArgumentParser) -> tuple[_Add, _Add]:
    _adder(parser)("model", "by default DATA's name plus .model, here", "MODEL", nargs="?")
    svm = _adder(parser.add_argument_group("svm-train's options (default)"))
    types = "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR (0)"
    svm("-s", types, "TYPE", dest="svm_type", type=int, choices=range(5), default=0)
    svm("-r", "coef0 in the kernel (0)", dest="coef0", type=float)
    svm("-e", "stopping tolerance (0.001)", dest="tol", type=float)
    svm("-m", "cache of -s 2, 3 and 4 (100); else see --memory-mb", "MB", dest="cache", type=float)
    svm("-h", "shrinking (by the problem's size)", dest="shrinking", type=int, choices=(0, 1))
    svm("-b", "fit probabilities (0)", dest="probability", type=int, choices=(0, 1))
    weights = (
        "multiply C by WEIGHT for label i, as in -w3 10; the virtual label is the largest plus "
        "one, and named labels count from 1"
    )
    svm("-wi", weights, "WEIGHT", dest="label_weights", type=_weight, action="append")

    add = _adder(parser.add_argument_group("further options"))
    strategies = f"{', '.join(STRATEGIES)} (pairwise if each row has one label, else calibrated)"
    add("--strategy", strategies, "NAME", choices=STRATEGIES)
    add("--groups", "no fold parts the rows that are equal in this column", "COLUMN")
    _weights(add)
    threshold = "what a value against the virtual label must exceed; one, or one for each label"
    add("--threshold", threshold, "T,...", type=_numbers)
    add("--min-labels", "the model predicts at least N labels (0)", "N", type=int)
    add("--seed", "for all folds (0)", type=int)
    add("--scheduler", "run on this dask.distributed cluster", "ADDRESS")
    return svm, add


def _predict(parser: argparse.ArgumentParser) -> None:
    add = _decoding(parser)
    add(
        "output",
        "a line for each row, or a table if it ends in .csv; - is standard output",
        "OUTPUT",
    )
    add("-b", "add probabilities, as svm-predict", dest="probability", type=int, choices=(0, 1))
    ranking = "add two tab-separated fields: all labels from best to worst, and their confidences"
    add("--ranking", ranking, action="store_true")
    add("--decision-values", "write the value of each pair of classes", action="store_true")
    add("--decoder", "for single-label pairwise models", choices=("vote", "dag"), default="vote")


def _transform(parser: argparse.ArgumentParser) -> None:
    add = _with_model(parser)
    add("output", "LibSVM text; - is standard output", "OUTPUT")


def _evaluate(parser: argparse.ArgumentParser) -> None:
    add = _decoding(parser)
    add("--json", "print JSON", action="store_true")
    add("--per-label", "add each label's own measures", action="store_true")
    add("--plot", "draw precision against recall, and each label's F1", "FILE.png")
    _weights(add)
    _conventions(add)


def _with_model(parser: argparse.ArgumentParser) -> _Add:
    add = _adder(parser)
    add("model", "from train, tune or svm-train", "MODEL")
    add("--strategy", "of a model file that does not name its own", "NAME", choices=STRATEGIES)
    return add


def _decoding(parser: argparse.ArgumentParser) -> _Add:
    add = _with_model(parser)
    add("--top-k", "predict exactly the K best labels", "K", type=int)
    add("--min-labels", "predict at least N labels (the model's own number)", "N", type=int)
    add(
        "--shift-threshold",
        "raise the thresholds; one, or one for each label",
        "T,...",
        type=_numbers,
    )
    return add


def _weights(add: _Add) -> None:
    add("--weights", "the column that says how many times each row counts", "COLUMN")


def _conventions(add: _Add) -> None:
    add("--at", "cut-offs of precision and nDCG (1,3,5)", "K,...", type=_counts, default=[1, 3, 5])
    _zero_division(add)


def _zero_division(add: _Add) -> None:
    empty = "a rate's value when truth and prediction are both empty (0; Mulan has 1)"
    add("--zero-division", empty, type=int, choices=(0, 1), default=0)


def _common(add: _Add) -> None:
    labels = (
        "the label columns: NAME,NAME,..., a count (N: the first N, -N: the last N) or Mulan's "
        "XML; by default the model's, an XML beside DATA, MEKA's -C, or a column named class"
    )
    add("--labels", labels)
    add("--tags", "the column that lists each row's labels", "COLUMN")
    add("--tag-separator", "what stands between them (;)", "TEXT", default=";")
    add("--ignore", "leave out a column; may be repeated", "NAME", action="append", default=[])
    add("--jobs", "cores to use (all; for -s 2, 3 and 4, one)", "N", dest="n_jobs", type=int)
    add("--memory-mb", "budget for kernel values (60%% of what is free)", "MB", type=float)
    add("-q", "print only results, warnings and errors", dest="quiet", action="store_true")
    add("--help", "show this help", action="help")


_COMMANDS = {
    "train": (_train, "DATA [MODEL]", "train a model, with svm-train's flags"),
    "predict": (_predict, "DATA MODEL OUTPUT", "write each row's predicted labels"),
    "evaluate": (_evaluate, "DATA MODEL", "print a model's measures on labelled data"),
    "transform": (_transform, "DATA MODEL OUTPUT", "write the features that stock LibSVM needs"),
    "tune": (_tune, "DATA [MODEL]", "choose scaling, C, gamma and thresholds, and train"),
}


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
        elif re.fullmatch(r"-[a-pr-z]|--(shift-)?threshold|--labels", flag) and re.match(
            r"-[0-9.]", word
        ):
            joined[-1] = f"{flag}={word}"
        else:
            joined.append(word)
    return joined


def _several(convert: Callable[[str], Any]) -> Callable[[str], Any]:
    def values(text: str) -> Any:
        converted = list(map(convert, text.split(",")))
        return converted if len(converted) > 1 else converted[0]

    return values


def _kernel(text: str) -> str:
    if text not in tuple("01234"):
        raise argparse.ArgumentTypeError(f"expected 0, 1, 2, 3 or 4, got {text!r}")
    return KERNELS[int(text)]


def _class_weight(text: str) -> str | None:
    return None if text == "none" else text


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


def _counts(text: str) -> list[Any]:
    return [int(number) if number.is_integer() else number for number in _numbers(text)]
