"""Defines the command line's grammar. Options that `train` also has keep its names as `dest`."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from .. import __version__
from .._dropin.flags import FLAGS, Flag, add_flags, joined, number_words, several
from .._utils.names import COLUMN_KINDS, LOSSES, SCALINGS, STRATEGIES

PROGRAM = "libsvm-ml"
_Add = Callable[..., None]
_TABLE = "a table: .csv, .tsv, .xlsx, .parquet or .jsonl"
_EXAMPLES = f"""examples:
  {PROGRAM} tune --tags topics tickets.csv tickets.model
  {PROGRAM} predict new-tickets.csv tickets.model predictions.csv
  {PROGRAM} train --like tickets.model --also february.csv tickets.csv next.model
  {PROGRAM} compare march.csv tickets.model next.model
  {PROGRAM} train -c 4 -g 0.25 --scale minmax emotions-train.arff emotions.model
  {PROGRAM} evaluate emotions-test.arff emotions.model
  {PROGRAM} predict emotions-test.arff emotions.model predictions.txt

See `{PROGRAM} COMMAND --help` for the options."""


def _gamma(text: str) -> float | str:
    return text if text in ("scale", "auto") else float(text)


_GAMMA = "a number, auto for 1 / features, or scale (scale; for LibSVM text, auto)"
_FLAGS = FLAGS | {"-g": FLAGS["-g"]._replace(convert=_gamma, help=_GAMMA)}


class _Once(argparse.Action):
    """Stores a value, and refuses a second one, which would replace the first in silence."""

    def __call__(self, parser: Any, namespace: Any, value: Any, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        if flag and earlier is not self.default and earlier != value:
            advice = ", with commas between the names" if flag == "--labels" else ""
            parser.error(f"{flag} is given twice; give it once{advice}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        super().__init__(**keywords)
        self.register("action", None, _Once)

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
        if name == "compact":  # it reads no data
            define(command)
            continue
        _adder(command)(
            "data",
            "CSV, TSV, Parquet, Excel, JSON Lines, ARFF, fastText or LibSVM; - is standard input",
            "DATA",
        )
        define(command)
        _common(_adder(command.add_argument_group("common options")))
    if not argv or argv[0] not in _COMMANDS:
        return parser.parse_args(argv or ["--help"])
    words = ["--help"] if list(argv[1:]) == ["-h"] else joined(argv[1:])
    chosen: argparse.ArgumentParser = commands.choices[argv[0]]
    arguments = chosen.parse_intermixed_args(words, argparse.Namespace(command=argv[0]))
    for name in ("column_weights", "class_weight", "date"):
        if given := getattr(arguments, name, None):
            setattr(arguments, name, _gathered(given, chosen))
    return arguments


def _gathered(given: list[Any], parser: argparse.ArgumentParser) -> Any:
    """Make a dict of a flag's NAME=VALUE pairs, or give its one other value."""
    if not all(isinstance(each, tuple) for each in given):
        if len(given) > 1:
            parser.error("--class-weight can be repeated only as NAME=W")
        return given[0]
    gathered: dict[str, Any] = {}
    for name, value in given:
        if gathered.setdefault(name, value) != value:
            parser.error(f"{name!r} is given twice, with different values")
    return gathered


def _adder(group: Any) -> _Add:
    def add(flags: str, text: str, metavar: str | None = None, **keywords: Any) -> None:
        if metavar:
            keywords["metavar"] = metavar
        group.add_argument(*flags.split(), help=text, **keywords)

    return add


def _train(parser: argparse.ArgumentParser) -> None:
    _model_to_write(parser)
    add = _training(parser, _FLAGS, str, "")
    _retraining(add, "read DATA as this model did, and take its options unless flags overrule them")
    scaling = (
        "scale the features, in prediction too (auto: robust for a table, unless -g is a number)"
    )
    add("--scale", scaling, choices=("auto", "none", *SCALINGS))
    add(
        "--pair-c", "other Cs for each subproblem to try", "C,...", dest="pair_C", type=number_words
    )
    add("--json", "with -v, print the measures as JSON", action="store_true")
    _conventions(add)


def _searching(parser: argparse.ArgumentParser, folds: str) -> _Add:
    flags = {name: flag for name, flag in _FLAGS.items() if name not in ("-p", "-v")}
    for name in ("-t", "-d", "-n", "-c", "-g"):
        flag = flags[name]
        flags[name] = flag._replace(convert=several(flag.convert), metavar=f"{flag.metavar},...")
    for name in ("-c", "-g"):
        flags[name] = flags[name]._replace(help="the values to try (automatic)")
    flags["-v --folds"] = FLAGS["-v"]._replace(help=folds)
    add = _training(parser, flags, several(str), ",...")
    add("--scale", "use this scaling (auto)", choices=("auto", "none", *SCALINGS))
    add("--metric", "any measure of evaluate (micro_f1; accuracy; with a rare class, macro_f1)")
    thorough = "try more scalings, each with column weights; --no-thorough learns no weights"
    add("--thorough", thorough, action=argparse.BooleanOptionalAction)
    return add


def _suspects(parser: argparse.ArgumentParser) -> None:
    _adder(parser)("output", _TABLE + "; by default the first are printed", "OUTPUT", nargs="?")
    _keep(_searching(parser, "folds that give the margins (10)"))


def _explain(parser: argparse.ArgumentParser) -> None:
    add = _with_model(parser)
    add("output", _TABLE + "; by default the first rows are printed", "OUTPUT", nargs="?")
    _keep(add)
    add("--row", "explain only this row, counted from 0", "N", type=int)
    add("--plot", "draw the explanation of that row, or of the first", "FILE.png")


def _tune(parser: argparse.ArgumentParser) -> None:
    _model_to_write(parser)
    add = _searching(parser, "folds (3; below 500 rows, 5 drawn twice)")
    _retraining(
        add, "read DATA as this model did, and ask what it was asked, unless flags overrule it"
    )
    outer = "also tune within each of N folds, and print that honest score"
    add("--outer-folds", outer, "N", type=int)
    add("--per-pair", "let each subproblem choose its own C", action="store_true", default=None)
    add("--plot", "draw the scores over C and gamma", "FILE.png")
    add(
        "--min-precision",
        "the least micro-precision on new rows; of two classes, the rarer one's",
        "P",
        type=float,
    )
    add("--json", "print the result as JSON", action="store_true")
    _zero_division(add, default=None)


def _retraining(add: _Add, like: str) -> None:
    add("--like", like, "MODEL")
    also = "more training rows, after those of DATA; may be repeated"
    add("--also", also, "FILE", action="append", default=[])


def _model_to_write(parser: argparse.ArgumentParser) -> None:
    _adder(parser)("model", "by default DATA's name plus .model, here", "MODEL", nargs="?")


def _training(
    parser: argparse.ArgumentParser, flags: dict[str, Flag], weighting: Any, more: str
) -> _Add:
    add_flags(parser.add_argument_group("svm-train's options (default)"), flags)

    add = _adder(parser.add_argument_group("further options"))
    strategies = f"{', '.join(STRATEGIES)} (pairwise if each row has one label, else calibrated)"
    add("--strategy", strategies, "NAME", choices=STRATEGIES)
    add(
        "--loss",
        "squared_hinge ranks rare labels better (hinge; tune: squared_hinge unless -c or -s 1)",
        choices=LOSSES,
    )
    add(
        "--class-weight",
        "a factor on C for a label or for virtual, which may be repeated; or balanced (none)",
        f"NAME=W|balanced|none{more}",
        type=lambda text: _named_weight(text) if "=" in text else weighting(text),
        action="append",
    )
    add(
        "--column-weight",
        "a factor on a column's features, after scaling; may be repeated",
        "NAME=W",
        dest="column_weights",
        type=_named_weight,
        action="append",
    )
    add("--groups", "no fold parts the rows that are equal in this column", "COLUMN")
    _weights(add)
    threshold = "what a label's value must exceed; one, or one for each label"
    add("--threshold", threshold, "T,...", type=number_words)
    add("--min-labels", "the model predicts at least N labels (0)", "N", type=int)
    shuffle = "deal rows out to the folds at random, not in stretches (unless neighbours are alike)"
    add("--shuffle", shuffle, action=argparse.BooleanOptionalAction)
    add("--seed", "for all folds (0)", type=int)
    add("--scheduler", "run on this dask.distributed cluster", "ADDRESS")
    return add


def _predict(parser: argparse.ArgumentParser) -> None:
    add = _decoding(parser)
    add("output", f"a line for each row, or {_TABLE}; - is standard output", "OUTPUT")
    _keep(add)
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


def _compare(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser)
    add("first", "the model that the others are measured against", "MODEL")
    add("others", "from train, tune or svm-train", "MODEL", nargs="+")
    add("--metric", "any measure of evaluate (accuracy for classes, else micro_f1)")
    add("--groups", "rows that are equal in this column share their luck", "COLUMN")
    add("--json", "print JSON", action="store_true")


def _compact(parser: argparse.ArgumentParser) -> None:
    add = _adder(parser)
    add("data", "from train, tune or svm-train", "MODEL")
    add("model", "the smaller model to write", "OUTPUT")
    add("--vectors", "the most support vectors (1000)", "N", type=int, default=1000)
    _running(add)
    parser.set_defaults(labels=None)


def _describe(parser: argparse.ArgumentParser) -> None:
    _adder(parser)("--json", "print JSON", action="store_true")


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
        type=number_words,
    )
    return add


def _keep(add: _Add) -> None:
    text = "copy this column of DATA into the output table; may be repeated"
    add("--keep", text, "COLUMN", action="append", default=[])


def _weights(add: _Add) -> None:
    add("--weights", "the column that says how many times each row counts", "COLUMN")


def _conventions(add: _Add) -> None:
    add(
        "--at",
        "cut-offs of precision, recall and nDCG (1,3,5)",
        "K,...",
        type=_counts,
        default=[1, 3, 5],
    )
    _zero_division(add)


def _zero_division(add: _Add, default: int | None = 0) -> None:
    empty = "a rate's value when truth and prediction are both empty (0; Mulan has 1)"
    add("--zero-division", empty, type=int, choices=(0, 1), default=default)


def _common(add: _Add) -> None:
    labels = (
        "the column of classes, NAME; or the label columns: NAME,NAME,..., a count (N: the "
        "first N, -N: the last N) or Mulan's XML; "
        "by default the model's, an XML beside DATA, MEKA's -C, or a column named class"
    )
    add("--labels", labels)
    add("--tags", "the column that lists each row's labels", "COLUMN")
    add("--tag-separator", "what stands between them (; or | or a line break or ,)", "TEXT")
    add("--ignore", "leave out a column; may be repeated", "NAME", action="append", default=[])
    for kind, text in COLUMN_KINDS.items():
        add(f"--{kind}", f"{text}; may be repeated", "NAME", action="append", default=[])
    dates = "a column of dates, with strptime's format; may be repeated"
    add("--date", dates, "NAME=FORMAT", type=_date_format, action="append")
    add(
        "--decimal",
        "the decimal mark; the other may group thousands",
        choices=(".", ","),
        metavar=".|,",
    )
    add("--no-header", "the first row is data; the columns are 1, 2, ...", action="store_true")
    add("--encoding", "of DATA's characters, such as cp1252 or utf-16 (utf-8)", "NAME")
    add("--sheet", "a workbook's sheet (the one whose header has the wanted columns)", "NAME")
    add("--embed", "a sentence-transformers model, by name or folder, for each text column", "NAME")
    add("--blank-is-no", "an empty label cell means no, not unknown", action="store_true")
    _running(add)


def _running(add: _Add) -> None:
    add("--jobs", "cores to use (all; for -s 2, 3 and 4, one)", "N", dest="n_jobs", type=int)
    add("--memory-mb", "budget for kernel values (60%% of what is free)", "MB", type=float)
    add("-q", "print only results, warnings and errors", dest="quiet", action="store_true")
    add("--help", "show this help", action="help")


_COMMANDS = {
    "train": (_train, "DATA [MODEL]", "train a model, with svm-train's flags"),
    "predict": (_predict, "DATA MODEL OUTPUT", "write each row's predicted labels"),
    "evaluate": (_evaluate, "DATA MODEL", "print a model's measures on labelled data"),
    "compare": (_compare, "DATA MODEL MODEL ...", "tell whether models differ by more than luck"),
    "compact": (_compact, "MODEL OUTPUT", "write a model with far fewer support vectors"),
    "describe": (_describe, "DATA|MODEL", "show how each column is read, or what a model holds"),
    "transform": (_transform, "DATA MODEL OUTPUT", "write the features that stock LibSVM needs"),
    "tune": (_tune, "DATA [MODEL]", "learn a kernel, choose thresholds, and train"),
    "explain": (_explain, "DATA MODEL [OUTPUT]", "show the columns and words behind each label"),
    "suspects": (_suspects, "DATA [OUTPUT]", "list the labels that the other rows contradict"),
}


def label_choice(text: str | None, has_numbered_columns: bool = False) -> Any:
    """Give --labels in the form that `read_dataset` takes."""
    if text is None or text.lower().endswith(".xml") or Path(text[:255]).is_file():
        return text
    if re.fullmatch(r"[-+]?[0-9]+", text) and not (has_numbered_columns and text.isdecimal()):
        return int(text)
    names = next(csv.reader([text], skipinitialspace=True), [])
    return names[0] if len(names) == 1 else list(filter(None, names))


def _named_weight(text: str) -> tuple[str, float]:
    name, _, weight = text.rpartition("=")
    with suppress(ValueError):
        if name:
            return name, float(weight)
    raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, got {text!r}")


def _date_format(text: str) -> tuple[str, str]:
    name, _, form = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"expected NAME=FORMAT, got {text!r}")
    return name, form


def _counts(text: str) -> list[Any]:
    return [int(number) if number.is_integer() else number for number in number_words(text)]
