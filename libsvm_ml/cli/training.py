"""Runs the commands that make a model."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .._api.cross_validation import nested_report, outer_splits
from .._api.model import Model, classifier_of
from .._api.reading import as_dataset
from .._api.training import train_problem, tune_problem
from .._core.job import numbers_of
from .._data.dataset import Origin, origin_of, warn_of_guesses
from .._data.description import kinds_line
from .._data.encoding.table import Table
from .._data.problem import Problem, Recipe, as_problem
from .._data.readers.libsvm_text import TextRows
from .._data.request import Request
from .._dropin.conventions import (
    as_upstream,
    gives_classes,
    print_cross_validation,
    train_upstream,
    whole_labels,
)
from .._dropin.flags import FLAGS
from .._dropin.objects import keywords_of, parameter_of, save_trained
from .._tuning.cross_validation import cross_validated
from .._tuning.goal import Goal
from .._tuning.order import IN_ORDER, is_in_order
from .._tuning.outcomes import Conventions, Truth
from .._utils.checks import check_integer
from .._utils.files import is_standard_output, naming
from .._utils.names import COLUMN_KINDS, KERNELS, SCALINGS
from .._utils.progress import announce, one_bar
from .arguments import PROGRAM
from .inputs import check_output, model_path, reports_beside, targets_and_rows, training_data
from .messages import say
from .output import (
    option_value,
    print_baseline,
    print_measures,
    print_search,
    print_tree,
    print_tuning_json,
)
from .retraining import former_model, inherited, overruling

# The flag of each keyword of `train` that is not just its name.
_FLAGS = {flag.name: name for name, flag in FLAGS.items()}
_FLAGS |= {"n_jobs": "--jobs", "pair_C": "--pair-c", "column_weights": "--column-weight"}
_OF_READING = (
    *("labels", "tags", "tag_separator", "groups", "weights"),
    *("decimal", "encoding", "sheet", "embed", "like"),
)
_OF_CLASSIFIERS = (
    *("strategy", "loss", "scale", "column_weights", "threshold", "pair_C", "class_weight"),
    *("scheduler", "min_labels", "groups", "weights", "like"),
)


def run_train(arguments: Namespace) -> None:
    folds = arguments.folds
    may_scale = arguments.scale in SCALINGS or bool(arguments.like)
    path = model_path(arguments, may_scale) if folds is None else ""
    if folds is not None:
        check_integer("the number of folds (-v)", folds, 2)
    if (arguments.svm_type or 0) > 1:
        return _train_upstream(arguments, path)
    former = former_model(arguments)
    problem, options, flat, _ = _problem(arguments, _keywords(arguments), former)
    with cluster(arguments.scheduler):
        if folds is None:
            model = train_problem(problem, options)
            model.save(path)
            with reports_beside(path):
                _report_reading(problem, arguments)
                _report(model, path, arguments)
        elif arguments.shuffle is not False and (
            (flat and not arguments.json) or arguments.as_stock
        ):
            print_cross_validation(problem, options, folds, flat)
        else:
            conventions = Conventions(arguments.at, arguments.zero_division)
            report = cross_validated(
                problem, options, folds, conventions, shuffle=arguments.shuffle
            )
            print_measures(report, arguments.json, problem.strategy(options.strategy).single_label)


def search_asked(
    arguments: Namespace, goal: Goal, former: Model | None = None
) -> tuple[Problem, Recipe, Goal, Origin]:
    """Read the data, the search that the flags ask for, and the cells that are no features."""
    problem, options, _, origin = _problem(arguments, goal.fixed, former)
    if options.class_weight:
        goal = replace(goal, fixed=goal.fixed | {"class_weight": options.class_weight})
    return problem, options, goal, origin


def goal_asked(arguments: Namespace) -> Goal:
    if (arguments.svm_type or 0) > 1:
        raise ValueError(f"{arguments.command} is for classification (-s 0 and -s 1)")
    names = ("metric", "folds", "shuffle", "thorough", "per_pair", "min_precision", "zero_division")
    own = {name: getattr(arguments, name) for name in names if name in arguments}
    return Goal.from_keywords(_keywords(arguments) | own)


def run_tune(arguments: Namespace) -> None:
    goal = goal_asked(arguments)
    path = model_path(arguments, may_scale=goal.choose_scale or bool(goal.fixed.get("scale")))
    if arguments.plot:
        from .plot import check_format, draw_search

        check_format(arguments.plot)
        check_output(arguments.plot, arguments, path)
    former = former_model(arguments)
    problem, options, goal, _ = search_asked(arguments, goal, former)
    # The report says that the folds follow the rows. Where there is none, a warning does.
    says_order = False
    if goal.shuffle is None and not (arguments.quiet or arguments.json):
        says_order = is_in_order(problem)
        goal = replace(goal, shuffle=not says_order)
    outer, nested = None, None
    if arguments.outer_folds is not None:
        outer, goal = outer_splits(problem, arguments.outer_folds, options.seed, goal)  # may fail

    def announce_choice(params: dict[str, Any]) -> None:
        if not arguments.quiet:
            say("chosen", _train_line(params, problem, arguments, path, former))

    with cluster(arguments.scheduler), one_bar("tuning", options.progress):
        if outer:
            conventions = Conventions(zero_division=goal.zero_division)
            nested = nested_report(problem, options, goal, outer, conventions)
        result = tune_problem(problem, options, goal, announce_choice)
    # Files first: whoever reads what is printed may leave at any line.
    result.model.save(path)
    if arguments.plot:
        draw_search(result, arguments.plot)
    command = _train_line(result.params, problem, arguments, path, former)
    with reports_beside(path):
        if arguments.json:
            return print_tuning_json(result, command, nested)
        _report_reading(problem, arguments)
        if says_order:
            print(IN_ORDER)
        if not arguments.quiet:
            print_search(result)
            if classifier_of(result.model).strategy.single_label:
                print_baseline(Truth.of(problem), problem.labels, result.metric)
        if nested:
            print(f"\ntuned anew within each of {arguments.outer_folds} outer folds:")
            print_measures(nested, False, classifier_of(result.model).strategy.single_label)
        _report(result.model, path, arguments)
        print(command)


def _keywords(arguments: Namespace) -> dict[str, Any]:
    keywords = keywords_of(arguments)
    if arguments.scale == "none":
        keywords["scale"] = None
    if keywords.get("class_weight") == "none":
        keywords["class_weight"] = None
    return keywords


def _train_upstream(arguments: Namespace, path: str) -> None:
    for name in _OF_CLASSIFIERS:
        given = getattr(arguments, name)
        if given and (name, given) != ("class_weight", "none"):
            raise ValueError(f"{_flag(name)} applies to classification (-s 0 and -s 1)")
    if isinstance(arguments.gamma, str):
        raise ValueError(f"-g {arguments.gamma} applies to classification (-s 0 and -s 1)")
    ours = Recipe(seed=arguments.seed or 0, n_jobs=arguments.n_jobs)
    arguments.quiet |= bool(path and is_standard_output(path))
    param = parameter_of(arguments)
    y, indexed = targets_and_rows(training_data(arguments, None))
    width = indexed.shape[1] - 1
    model = train_upstream(y, indexed, width, param, seed=ours.seed, n_jobs=ours.n_jobs)
    if arguments.folds is None:
        save_trained(path, model)


def _report_reading(problem: Problem, arguments: Namespace) -> None:
    if isinstance(problem.features, Table) and not arguments.quiet:
        print(kinds_line(problem.encoding, problem.features, len(problem.labels)))


def _report(model: Model, path: str, arguments: Namespace) -> None:
    if not arguments.quiet:
        print(f"wrote {path}: {classifier_of(model).summary()}")
        if model.scatter_ratios:
            print_tree(model.scatter_ratios)


def _problem(
    arguments: Namespace, given: dict[str, Any], former: Model | None
) -> tuple[Problem, Recipe, bool, Origin]:
    """Read the problem and its ids, and tell whether svm-train's conventions apply."""
    announce("reading")
    options, flat = Recipe(**given), False
    contents = training_data(arguments, former)
    options_from = former if arguments.command == "train" else None
    if isinstance(contents, TextRows):
        if not arguments.gamma:
            options = replace(options, gamma="auto")
        strategy = options.strategy
        if options_from:
            strategy = strategy or options_from.params.get("strategy")
        flat = contents.is_flat and not contents.declared and gives_classes(strategy)
        if flat:
            whole = whole_labels([labels[0] for labels in contents.targets])
            contents = replace(contents, targets=[(label,) for label in whole])
            largest_index = max(1, contents.indexed.shape[1] - 1)
            if options.gamma == "auto":
                options = replace(options, gamma=1 / largest_index)
    contents = as_dataset(contents, arguments.data, Request())
    writes_model = arguments.command == "tune" or (
        arguments.command == "train" and not arguments.folds
    )
    if arguments.quiet or not writes_model or arguments.json:
        warn_of_guesses(origin_of(contents))  # no line says what was read
    with naming(arguments.data):
        data = as_problem(contents, sample_weight=arguments.weights, groups=arguments.groups)
    if options_from:
        taken = inherited(options_from, data, options.strategy)
        options = replace(options, **{name: taken[name] for name in taken.keys() - given.keys()})
    return *as_upstream(data, options, flat), flat, origin_of(contents)


def _train_line(
    params: dict[str, Any], problem: Problem, arguments: Namespace, path: str, former: Model | None
) -> str:
    """Write the command that trains the tuned model again."""
    words = [PROGRAM, "train"]
    taken = former.params if former else {}
    if former:
        params = overruling(former, params)
    if arguments.svm_type or taken.get("nu"):
        words += ["-s", str(arguments.svm_type or 0)]
    if params.get("kernel", "rbf") != taken.get("kernel", "rbf"):
        words += ["-t", str(KERNELS.index(params["kernel"]))]
    for name in sorted(params, key=lambda name: _flag(name).startswith("--")):
        words += _option_words(name, params[name], problem)
    return shlex.join([*words, *_reading_words(arguments), arguments.data, path])


def _option_words(name: str, value: Any, problem: Problem) -> list[str]:
    if name == "scale" and value is None and problem.is_table:
        return ["--scale", "none"]
    if value is None or name in ("kernel", "progress"):
        return []
    if name == "column_weights":
        return [f"--column-weight={column}={weight!r}" for column, weight in value.items()]
    if not isinstance(value, dict):
        return [_flag(name), option_value(int(value) if isinstance(value, bool) else value)]
    words = []
    for label, weight in value.items():
        number = numbers_of(problem.labels)[-1] if label == "virtual" else label
        words += [f"-w{number}", str(weight)]
    return words


def _reading_words(arguments: Namespace) -> list[str]:
    given = vars(arguments)
    words = [f"{_flag(name)}={given[name]}" for name in _OF_READING if given[name]]
    words += [f"--also={path}" for path in arguments.also]
    words += [f"--date={name}={form}" for name, form in arguments.date]
    for option in ("ignore", *COLUMN_KINDS):
        words += [f"--{option}={name}" for name in given[option]]
    return words + [_flag(name) for name in ("blank_is_no", "no_header") if given[name]]


def _flag(keyword: str) -> str:
    return _FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs dask.distributed: the `dask` extra") from None
    from joblib import parallel_config

    with Client(address, timeout=10), parallel_config("dask"):
        yield
