"""One two-class fit at many settings, beside upstream's svm_train with all its threads.

    python scripts/benchmark_settings.py [small] [medium] [large] [--sets diamonds,flights,movies]

The parts have 3,000, 8,000 and 20,000 rows. A setting that the peer cannot finish in half a minute
is skipped. Row weights, which upstream lacks, stand beside scikit-learn's SVC.
"""

import multiprocessing
import warnings
from functools import cache

import numpy as np
from libsvm import svmutil as upstream
from public_data import noisy_table, print_table, release_years, run_parts
from timing import best_time

import libsvm_ml as ml

PATIENCE = 30  # seconds
CACHE_MB = 2000
DRAMA = 3  # among the genres of movies
USUAL = {"C": 2, "gamma": 2**-3}
LINEAR = {"kernel": "linear", "C": 1}
POLYNOMIAL = {"kernel": "poly", "C": 1, "gamma": 2**-5, "coef0": 1}
SETTINGS = {
    "C = 2^-5, gamma = 2^-15": {"C": 2**-5, "gamma": 2**-15},
    "C = 2^-5, gamma = 2^3": {"C": 2**-5, "gamma": 2**3},
    "C = 2^15, gamma = 2^-15": {"C": 2**15, "gamma": 2**-15},
    "C = 2^15, gamma = 2^3": {"C": 2**15, "gamma": 2**3},
    "C = 2^5, gamma = 2^-6": {"C": 2**5, "gamma": 2**-6},
    "C = 2, gamma = 2^-3": USUAL,
    "class weights of 1,000 to 1": USUAL | {"class_weight": {1: 1000}},
    "tol = 1e-6": USUAL | {"tol": 1e-6},
    "linear": LINEAR,
    "linear, with years": LINEAR | {"years": True},
    "polynomial": POLYNOMIAL,
    "polynomial, with years": POLYNOMIAL | {"years": True, "gamma": 2**-22},
    "log-normal row weights": USUAL | {"row_weights": True},
}

table = cache(noisy_table)
years = cache(release_years)
too_slow = set()  # pairs of a table and a setting; more rows would take longer still


def problem(name, rows, setting):
    """Give X, y and the keywords of `train`."""
    X, y = table(name)
    if y.ndim == 2:
        y = y[:, min(DRAMA, y.shape[1] - 1)]
    X, y, options = X[:rows], y[:rows] * 1, dict(setting)
    if options.pop("years", False):
        X = np.column_stack([X, years()[: len(X)]])
    if options.pop("row_weights", False):
        options["sample_weight"] = np.random.default_rng(0).lognormal(size=len(X))
    return X, y, options


def peer_fit(X, y, options):
    """Give a function that trains the peer. Converting the rows is not counted against it."""
    if "sample_weight" in options:
        from sklearn.svm import SVC

        model = SVC(C=options["C"], gamma=options["gamma"], cache_size=CACHE_MB)
        return lambda: model.fit(X, y, sample_weight=options["sample_weight"])
    kernel = ("linear", "poly", "rbf").index(options.get("kernel", "rbf"))
    flags = f"-q -m {CACHE_MB} -t {kernel} -c {options['C']} -g {options.get('gamma', 1)}"
    flags += f" -r {options.get('coef0', 0)} -e {options.get('tol', 1e-3)}"
    flags += f" -w1 {options.get('class_weight', {}).get(1, 1)}"
    rows = upstream.svm_problem(y, X)
    return lambda: upstream.svm_train(rows, flags)


def our_fit(X, y, options):
    ml.train(X[:50], np.arange(50) % 2)  # loads the package
    return lambda: ml.train(X, y, **options)


def _report_time(pipe, prepare, *arguments):
    warnings.simplefilter("ignore")
    fit = prepare(*arguments)
    pipe.send("ready")
    pipe.send(best_time(fit, patience=0.5))


def seconds_of(prepare, arguments, patience):
    """Time a fit in a process of its own, and give None if it takes too long."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["libsvm.svmutil", "libsvm_ml._api.training", "sklearn.svm"])
    ours, theirs = context.Pipe()
    process = context.Process(target=_report_time, args=(theirs, prepare, *arguments))
    process.start()
    ours.recv()
    seconds = ours.recv() if ours.poll(patience) else None
    process.kill()
    process.join()
    return seconds


def measure(rows, names):
    ratios, misses = [], 0

    def lines():
        nonlocal misses
        for name in names or ("diamonds", "flights", "movies"):
            for title, setting in SETTINGS.items():
                if (name, title) in too_slow:
                    continue
                arguments = problem(name, rows, setting)
                theirs = seconds_of(peer_fit, arguments, PATIENCE)
                if (
                    theirs is None or theirs > PATIENCE / 2.5
                ):  # the next part has 2.5 times the rows
                    too_slow.add((name, title))
                if theirs is None:
                    continue
                ours = seconds_of(our_fit, arguments, 4 * PATIENCE) or np.inf
                ratios.append(theirs / ours)
                misses += ours > 1.5 * theirs + 0.1
                yield name, title, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ratios[-1]:.2f}"

    print_table([f"{rows:,} rows", "setting", "ours", "peer", "times faster"], lines())
    print(
        f"{len(ratios)} cases: {np.exp(np.log(ratios).mean()):.2f} times as fast in the geometric "
        f"mean, {min(ratios):.2f} at worst and {max(ratios):.1f} at best; {misses} take over 1.5 "
        "times the peer's time plus 0.1 s\n"
    )


def small(names):
    measure(3000, names)


def medium(names):
    measure(8000, names)


def large(names):
    measure(20_000, names)


if __name__ == "__main__":
    run_parts(__doc__, [small, medium, large])
