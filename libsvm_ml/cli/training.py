"""Runs the commands that make a model."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .._api.cross_validation import nested_report, outer_splits
from .._api.model import Model, asked_of, classifier_of, with_asked
from .._api.params import weights_by_name
from .._api.reading import as_dataset
from .._api.training import train_problem, tune_problem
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
from .._tuning.goal import OWN_OPTIONS, Goal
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
    Recipe(**_keywords(arguments))  # fails before any work
    problem, keywords, defaults, flat, _ = _problem(arguments, _keywords(arguments), former)
    problem, options = as_upstream(problem, Recipe(**defaults | keywords), flat)
    with cluster(arguments.scheduler):
        if folds is None:
            model = with_asked(
                train_problem(problem, options), asked_of(former) if former else None
            )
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
    arguments: Namespace, former: Model | None = None
) -> tuple[Problem, Recipe, Goal, Origin]:
    """Read the data, the search that the flags ask for, and the cells that are no features."""
    problem, keywords, defaults, flat, origin = _problem(arguments, _asked(arguments), former)
    goal = Goal.from_keywords(keywords)
    problem, options = as_upstream(problem, Recipe(**defaults | goal.fixed), flat)
    if options.class_weight:
        goal = replace(goal, fixed=goal.fixed | {"class_weight": options.class_weight})
    return problem, options, goal, origin


def _asked(arguments: Namespace) -> dict[str, Any]:
    if (arguments.svm_type or 0) > 1:
        raise ValueError(f"{arguments.command} is for classification (-s 0 and -s 1)")
    own = {name: getattr(arguments, name, None) for name in OWN_OPTIONS}
    keywords = _keywords(arguments) | {k: v for k, v in own.items() if v is not None}
    Recipe(**Goal.from_keywords(keywords).fixed)  # fails before any work
    return keywords


def run_tune(arguments: Namespace) -> None:
    path = model_path(arguments, may_scale=arguments.scale != "none")
    if arguments.plot:
        from .plot import check_format, draw_search

        check_format(arguments.plot)
        check_output(arguments.plot, arguments, path)
    former = former_model(arguments)
    problem, options, goal, _ = search_asked(arguments, former)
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
    weights = keywords.get("class_weight")
    if isinstance(weights, list):
        keywords["class_weight"] = [None if each == "none" else each for each in weights]
    elif weights == "none":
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
) -> tuple[Problem, dict[str, Any], dict[str, Any], bool, Origin]:
    """Give the problem, its keywords and their defaults, whether it is svm-train's, and its ids."""
    announce("reading")
    contents, flat, defaults = training_data(arguments, former), False, dict[str, Any]()
    if isinstance(contents, TextRows):
        strategy = given.get("strategy") or (former.params.get("strategy") if former else None)
        flat = contents.is_flat and not contents.declared and gives_classes(strategy)
        if flat:
            whole = whole_labels([labels[0] for labels in contents.targets])
            contents = replace(contents, targets=[(label,) for label in whole])
        defaults["gamma"] = 1 / max(1, contents.indexed.shape[1] - 1) if flat else "auto"
        if arguments.command == "train" and given.get("gamma") in (0, "auto"):
            given["gamma"] = defaults["gamma"]
    contents = as_dataset(contents, arguments.data, Request())
    writes_model = arguments.command == "tune" or (
        arguments.command == "train" and not arguments.folds
    )
    if arguments.quiet or not writes_model or arguments.json:
        warn_of_guesses(origin_of(contents))  # no line says what was read
    with naming(arguments.data):
        data = as_problem(contents, sample_weight=arguments.weights, groups=arguments.groups)
    if isinstance(weights := given.get("class_weight"), dict):
        label_of = {str(label): label for label in data.labels}
        named = {label_of.get(k, k) if isinstance(k, str) else k: v for k, v in weights.items()}
        given["class_weight"] = weights_by_name(named, data.labels)
    if former:
        given = inherited(former, arguments.command, data, given)
    return data, given, defaults, flat, origin_of(contents)


def _train_line(
    params: dict[str, Any], problem: Problem, arguments: Namespace, path: str, former: Model | None
) -> str:
    """Write the command that trains the tuned model again."""
    words = [PROGRAM, "train"]
    taken = former.params if former else {}
    if former:
        params = overruling(former, params, problem)
    if arguments.svm_type or taken.get("nu"):
        words += ["-s", str(arguments.svm_type or 0)]
    if params.get("kernel", "rbf") != taken.get("kernel", "rbf"):
        words += ["-t", str(KERNELS.index(params["kernel"]))]
    for name in sorted(params, key=lambda name: _flag(name).startswith("--")):
        value = params[name]
        if name == "threshold" and isinstance(value, dict):  # the flag takes one for each label
            value = [value.get(label, 0) for label in problem.labels]
        words += _option_words(name, value, problem)
    return shlex.join([*words, *_reading_words(arguments), arguments.data, path])


def _option_words(name: str, value: Any, problem: Problem) -> list[str]:
    if name == "scale" and value is None and problem.is_table:
        return ["--scale", "none"]
    if value is None or name in ("kernel", "progress"):
        return []
    if isinstance(value, dict):
        return [f"{_flag(name)}={key}={weight!r}" for key, weight in value.items()]
    return [_flag(name), option_value(int(value) if isinstance(value, bool) else value)]


def _reading_words(arguments: Namespace) -> list[str]:
    given = vars(arguments)
    words = [f"{_flag(name)}={given[name]}" for name in _OF_READING if given[name]]
    words += [f"--also={path}" for path in arguments.also]
    words += [f"--date={name}={form}" for name, form in (arguments.date or {}).items()]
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
