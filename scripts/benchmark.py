"""Speed and memory beside the peers, on all cores, as ratios within one run.

    python scripts/benchmark.py [peers] [multiclass] [folds] [scale] [read] [--sets scene,yeast]
    python scripts/benchmark.py [tune] [text] [tables] [embed] [explain] [comparing] [delicious]

Every contestant runs in a process of its own, so that its peak memory is its own. Times are
the best of up to five runs, and exclude reading the data.
"""

import importlib.util
import itertools
import os
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from libsvm import svmutil as upstream
from public_data import ENCODER, documents, files, folder, is_tiny, load, print_table, run_parts
from scipy import sparse
from timing import apart, best_time, timed

import libsvm_ml as ml

SETTINGS = {
    "scene": (4, 0.125),
    "yeast": (1, 2),
    "enron": (8, 0.005),
    "bibtex": (16, 0.005),
    "tmc2007": (4, 0.05),
    "corel5k": (2, 0.05),
    "delicious": (2, 0.05),
    "letter": (16, 8),
}
SMALL = ("scene", "yeast", "enron")  # on the others, the slow peers take hours
CACHE_MB = 2000


def problem(name):
    train, test = load(name)
    divisor = 15 if name == "letter" else 1
    return train.X / divisor, train.Y, test.X / divisor, *SETTINGS[name]


def ours(name, strategy):
    """Seconds to fit, to predict, and the share of the fit that the cores spend in LibSVM."""
    from libsvm_ml._core import libsvm as _libsvm

    X, Y, test, C, gamma = problem(name)
    inside, solve, runs = [], _libsvm._train, []

    def timed_solve(*arguments):
        start = time.thread_time()
        model = solve(*arguments)
        inside.append(time.thread_time() - start)
        return model

    def run():
        inside.clear()
        start = time.perf_counter()
        model = ml.train(X, Y, strategy=strategy, C=C, gamma=gamma)
        fitted = time.perf_counter()
        model.predict(test)
        share = sum(inside) / os.cpu_count() / (fitted - start)
        runs.append((fitted - start, time.perf_counter() - fitted, share))

    _libsvm._train = timed_solve
    best_time(run, patience=15)
    fit, _, share = min(runs)
    return fit, min(predict for _, predict, _ in runs), share


def upstream_loop(name):
    """One svm_train for each pair; LibSVM spreads its kernel rows over the cores by itself."""
    X, Y, _, C, gamma = problem(name)
    X, options = sparse.csr_matrix(X), f"-q -c {C} -g {gamma} -m {CACHE_MB}"
    pairs = [*itertools.combinations(Y.T, 2), *((label, ~label) for label in Y.T)]

    def loop():
        for first, second in pairs:
            rows = np.flatnonzero(first != second)
            if 0 < first[rows].sum() < len(rows):
                upstream.svm_train(np.where(first[rows], 1.0, -1.0), X[rows], options)

    return best_time(loop)


def upstream_fit(name):
    X, Y, _, C, gamma = problem(name)
    X, options = sparse.csr_matrix(X), f"-q -c {C} -g {gamma} -m {CACHE_MB}"
    return best_time(lambda: upstream.svm_train(Y.argmax(axis=1), X, options), patience=15)


def upstream_predict(name, strategy):
    X, Y, test, C, gamma = problem(name)
    with tempfile.TemporaryDirectory() as scratch:
        ml.train(X, Y, strategy=strategy, C=C, gamma=gamma).save(f"{scratch}/model")
        model = upstream.svm_load_model(f"{scratch}/model")
    return best_time(lambda: upstream.svm_predict([], test, model, "-q"))


def one_vs_rest(name, package):
    """Fit and predict, in whichever of its settings is fastest on a sample."""
    import joblib
    from sklearn.multiclass import OneVsRestClassifier

    SVC = importlib.import_module(f"{package}.svm").SVC
    X, Y, test, C, gamma = problem(name)

    def run(form, n_jobs, labels=slice(None), rows=slice(None)):
        svc = SVC(C=C, gamma=gamma, cache_size=CACHE_MB)
        train_rows, test_rows = form(X[rows]), form(test[rows])
        model = OneVsRestClassifier(svc, n_jobs=n_jobs)
        with joblib.parallel_config("threading"):
            return best_time(lambda: model.fit(train_rows, Y[rows, labels]).predict(test_rows), 3)

    forms = (sparse.csr_matrix, lambda rows: sparse.csr_matrix(rows).toarray())
    sample = np.argsort(-Y.sum(axis=0))[:: max(1, Y.shape[1] // 4)][:4], slice(5000)
    return run(*min(itertools.product(forms, (1, -1)), key=lambda each: run(*each, *sample)))


def peers(names):
    def ratio(peer, our_time):
        seconds, peak = peer
        return f"{seconds / our_time:.1f}x ({seconds:.2f} s, {peak:.0f} MB)"

    def rows():
        for name in names or (*SMALL, "bibtex"):
            small = name in SMALL
            (fit, predict, share), peak = apart(ours, name, "binary-relevance")
            ours_text = f"{fit:.2f} + {predict:.3f} s, {peak:.0f} MB, {share:.0%} in LibSVM"
            for package in ("sklearn", "sklearnex") if small else ("sklearnex",):
                if importlib.util.find_spec(package):
                    peer = ratio(apart(one_vs_rest, name, package), fit + predict)
                    yield name, "binary relevance, fit + predict", ours_text, package, peer
            if small:
                (fit, predict, share), peak = apart(ours, name, "calibrated")
                ours_text = f"{fit:.2f} s, {peak:.0f} MB, {share:.0%} in LibSVM"
                peer = ratio(apart(upstream_loop, name), fit)
                yield name, "calibrated, fit", ours_text, "svm_train loop", peer
                peer = ratio(apart(upstream_predict, name, "calibrated"), predict)
                yield name, "calibrated, predict", f"{predict:.3f} s", "svm_predict", peer

    print_table(["set", "task", "libsvm_ml", "peer", "times faster (peer's cost)"], rows())


def multiclass(_):
    (fit, predict, share), peak = apart(ours, "letter", "pairwise")
    their_fit, their_peak = apart(upstream_fit, "letter")
    their_predict, _ = apart(upstream_predict, "letter", "pairwise")
    rows = [
        (
            "fit",
            f"{fit:.2f} s, {peak:.0f} MB, {share:.0%} in LibSVM",
            f"{their_fit:.2f} s, {their_peak:.0f} MB",
            f"{their_fit / fit:.1f}x",
        ),
        (
            "predict",
            f"{predict:.2f} s",
            f"{their_predict:.2f} s",
            f"{their_predict / predict:.1f}x",
        ),
    ]
    print_table(["letter", "libsvm_ml", "upstream", "times faster"], rows)


def folds(names):
    def rows():
        for name in names or SMALL:
            X, Y, _, C, gamma = problem(name)
            calls = (
                partial(f, X, Y, C=C, gamma=gamma) for f in (ml.cross_validate, ml.cross_predict)
            )
            validate, predict = map(best_time, calls)
            yield name, f"{validate:.2f} s", f"{predict:.2f} s", f"{predict / validate:.2f}"

    print_table(["set", "cross_validate", "cross_predict", "ratio"], rows())


def large_run(name):
    train, test = load(name)
    C, gamma = SETTINGS[name]
    start = time.perf_counter()
    model = ml.train(train, C=C, gamma=gamma)
    fitted = time.perf_counter()
    report = ml.evaluate(model, test)
    shown = ("micro_f1", "ranking_loss", "average_precision", "precision_at_1")
    measures = ", ".join(f"{measure} {report[measure]:.3f}" for measure in shown)
    return f"{fitted - start:.1f} s", f"{time.perf_counter() - fitted:.1f} s", measures


def large_runs(cases):
    def rows():
        for title, *arguments in cases:
            (fit, predict, measures), peak = apart(large_run, *arguments)
            yield title, fit, predict, f"{peak:.0f} MB", measures

    print_table(["calibrated", "fit", "evaluate", "peak", "test measures"], rows())


def repeated_prediction(times):
    X, Y, test, C, gamma = problem("enron")
    model = ml.train(X, Y, C=C, gamma=gamma)
    batch = sparse.vstack([sparse.csr_matrix(test)] * times, format="csr") if times else test[:1]
    return batch.shape[0], best_time(lambda: model.predict(batch))


def scale(_):
    large_runs([("corel5k", "corel5k")])
    results = (apart(repeated_prediction, times) for times in (0, 10, 100))
    rows = (
        (count, f"{seconds * 1e3:.1f} ms", f"{peak:.0f} MB") for (count, seconds), peak in results
    )
    print_table(["enron rows predicted", "time", "peak"], rows)


def delicious(_):
    large_runs([("delicious", "delicious")])


def read_time(reader, path, labels):
    def liac_arff():
        import arff

        with Path(path).open() as stream:
            is_sparse = "\n{" in stream.read(2**20)
            stream.seek(0)
            arff.load(
                stream, encode_nominal=True, return_type=arff.COO if is_sparse else arff.DENSE
            )

    readers = {
        "ours": lambda: ml.read_dataset(path, labels=labels),
        "liac-arff": liac_arff,
        "svm_read_problem": lambda: upstream.svm_read_problem(path),
    }
    return best_time(readers[reader])


def read(_):
    def rows(scratch):
        tmc = files("tmc2007")[0]
        header, _, body = tmc.read_text().partition("@data\n")
        data = ml.read_dataset(tmc)
        text = "".join(
            f"{label} {' '.join(f'{index + 1}:1' for index in row.indices)}\n"
            for label, row in zip(data.Y.argmax(axis=1), sparse.csr_matrix(data.X), strict=True)
        )
        cases = [(folder() / "uci/letter_train.svm", None), (folder() / "uci/waveform.svm", None)]
        cases += [(files("scene")[0], None), (files("bibtex")[0], None)]
        for times in (1, 10):
            for suffix, contents, labels in (
                ("svm", text * times, None),
                ("arff", f"{header}@data\n{body * times}", -len(data.labels)),
            ):
                cases.append((scratch / f"tmc2007-x{times}.{suffix}", labels))
                cases[-1][0].write_text(contents)
        for path, labels in cases:
            peer = "liac-arff" if path.suffix == ".arff" else "svm_read_problem"
            (mine, peak), (theirs, _) = (
                apart(read_time, r, str(path), labels) for r in ("ours", peer)
            )
            yield path.name, f"{mine:.2f} s", f"{peak:.0f} MB", peer, f"{theirs / mine:.1f}x"

    with tempfile.TemporaryDirectory() as scratch:
        print_table(["file", "read", "peak", "peer", "times faster"], rows(Path(scratch)))


def csv_time(reader, path):
    import pandas
    import pyarrow.csv

    readers = {
        "ours": lambda: ml.read_dataset(path, labels=-3),
        "ours, with .X": lambda: ml.read_dataset(path, labels=-3).X,
        "Arrow": lambda: pyarrow.csv.read_csv(path),
        "pandas": lambda: pandas.read_csv(path),
    }
    return best_time(readers[reader], patience=4)


def tables(_):
    """Numbers, categories, and 3 labels in a row."""

    def rows(path):
        rng = np.random.default_rng(0)
        shapes = [(100_000, 40, 10), (1_000_000, 40, 10), (200, 2000, 0)]
        for count, numbers, categories in [(200, 5, 2)] if is_tiny() else shapes:
            size = min(count, 100_000)
            columns = [np.char.mod("%.4f", rng.normal(size=size)) for _ in range(numbers)]
            columns += [
                rng.choice(["red", "green", "blue", "grey"], size) for _ in range(categories)
            ]
            columns += [rng.choice(["0", "1"], size) for _ in range(3)]
            block = "".join(",".join(row) + "\n" for row in zip(*columns, strict=True))
            header = ",".join(f"x{at}" for at in range(len(columns)))
            path.write_text(f"{header}\n{block * (count // size)}")
            runs = [apart(csv_time, name, str(path)) for name in readers]
            cells = [f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in runs]
            yield (
                f"{count:,} x ({numbers:,} + {categories})",
                *cells,
                f"{runs[0][0] / runs[2][0]:.2f}",
            )

    readers = "ours", "ours, with .X", "Arrow", "pandas"
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["CSV", *readers, "ours / Arrow"], rows(Path(scratch, "table.csv")))


def tune_time(name, contestant):
    train, test = load(name)
    if contestant != "tune":  # imported here, or scikit-learn would count in our peak
        return timed(getattr(importlib.import_module("searches"), contestant), train, test)
    result, seconds = timed(ml.tune, train)
    return ml.evaluate(result.model, test)["micro_f1"], seconds


def tune(names):
    def cell(name, contestant):
        if contestant == "grid_search" and name not in SMALL[:2]:  # elsewhere it takes too long
            return ""
        (f1, seconds), peak = apart(tune_time, name, contestant)
        return f"{f1:.3f} in {seconds:.1f} s, {peak:.0f} MB"

    rows = (
        (name, *(cell(name, each) for each in ("tune", "grid_search", "linear_svc")))
        for name in names or (*SMALL, "bibtex", "netflix-words", "cooking-words")
    )
    print_table(["micro-F1", "tune", "GridSearchCV over SVC", "tuned LinearSVC"], rows)


def write_questions(path, count):
    """Each line joins two of cooking's questions, with those of their tags that are commonest."""
    texts, tags = next(documents("cooking"))
    common = dict(Counter(itertools.chain(*tags)).most_common(10))
    with path.open("w", encoding="utf-8") as stream:
        for pair in np.random.default_rng(0).integers(len(texts), size=(count, 2)):
            own = [f"__label__{tag}" for at in pair for tag in tags[at] if tag in common]
            print(*own, *(texts[at].strip() for at in pair), file=stream)


def text_run(path):
    data, reading = timed(ml.read_dataset, path)
    model, fit = timed(ml.train, data, strategy="binary-relevance")
    saving = timed(model.save, path.with_suffix(".model"))[1]
    return reading, fit, saving, timed(ml.load_model, path.with_suffix(".model"))[1]


def long_document(model_path, contestant):
    from sklearn.feature_extraction.text import TfidfVectorizer

    model, texts = ml.load_model(model_path), " ".join(next(documents("cooking"))[0])
    document = texts * (1 if is_tiny() else 10**7 // len(texts) + 1)
    return timed(model.predict if contestant == "ours" else TfidfVectorizer().fit, [document])[1]


def text(_):
    def rows(scratch):
        for count in (40,) if is_tiny() else (2000, 20_000):
            write_questions(path := scratch / f"{count}.txt", count)
            times, peak = apart(text_run, path)
            size = path.with_suffix(".model").stat().st_size / 2**20
            yield f"{count:,}", *map("{:.1f} s".format, times), f"{peak:.0f} MB", f"{size:.0f} MB"

    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["documents", "read", "fit", "save", "load", "peak", "file"], rows(Path(scratch))
        )
        smallest = min(Path(scratch).glob("*.model"), key=lambda path: path.stat().st_size)
        runs = (apart(long_document, smallest, each) for each in ("ours", "words"))
        cells = [f"{seconds:.1f} s, {peak:.0f} MB" for seconds, peak in runs]
        print_table(["a document of 10 MB: predict", "TfidfVectorizer, words only"], [cells])


def with_flag(name):
    import sentence_transformers  # noqa: F401  (neither side pays for the import)

    return timed(lambda: ml.tune(load(name, embed=ENCODER)[0]))[1]


def by_hand(name):
    import pandas
    from sentence_transformers import SentenceTransformer

    texts, tags = next(documents(name))
    vectors, encoding = timed(lambda: SentenceTransformer(ENCODER).encode(list(texts)))
    frame = pandas.DataFrame({"text": texts, "vector": list(vectors), "tags": tags})
    return encoding, timed(lambda: ml.tune(ml.read_dataset(frame, tags="tags", text="text")))[1]


def embed(_):
    def row(name):
        (whole, _), ((encoding, tuning), _) = apart(with_flag, name), apart(by_hand, name)
        times = (f"{each:.1f} s" for each in (whole, encoding, tuning))
        return name, *times, f"{whole / (encoding + tuning):.2f}"

    sets = ("netflix", "cooking")[: 1 if is_tiny() else None]
    print_table(
        ["set", "tune with embed", "encode", "tune on vectors and words", "ratio"], map(row, sets)
    )


def explain(names):
    """A model's first explanation also prepares its background."""

    def row(name):
        train, test = load(name)
        if name in SETTINGS:
            C, gamma = SETTINGS[name]
            model = ml.train(train, strategy="binary-relevance", C=C, gamma=gamma)
        else:
            model = ml.tune(train).model
        column = "description" if name == "netflix" else None
        many = test[np.resize(np.arange(len(test)), 5000)]
        predict, one = (
            best_time(lambda: model.predict(many)),
            partial(model.explain, test[:1], column=column),
        )
        times = timed(one)[1], best_time(one)
        whole = timed(model.importances, column=column)[1]
        return (
            name,
            f"{predict:.3f} s",
            *(f"{each / predict:.2f}" for each in times),
            f"{whole:.1f} s",
        )

    sets = names or ("credit", "telco", "spambase", "movies", "netflix", "bibtex")
    header = ["set", "predict 5,000 rows", "first explain / that", "later ones", "importances"]
    print_table(header, map(row, sets))


def comparing(names):
    """`compare` of three methods' answers on a test split, beside SciPy's plain bootstrap."""
    from scipy import stats
    from sklearn.metrics import f1_score

    def lines(name):
        train, test = load(name)
        models = {C: ml.train(train, C=C, strategy="binary-relevance") for C in (1, 4, 16)}
        for metric in ("micro_f1", "macro_f1", "ranking_loss", "macro_auc"):
            answers = {
                C: model.predict(test) if metric.endswith("f1") else model.margins(test)
                for C, model in models.items()
            }
            seconds = best_time(partial(ml.compare, test, answers, metric=metric))
            whole = best_time(partial(ml.compare, test, models, metric=metric))
            peer = ""
            if metric.endswith("f1"):
                peer = f"{timed(bootstrap, test.Y, answers, metric[:5])[1] / seconds:.0f}"
            yield name, metric, f"{seconds:.2f} s", f"{whole:.2f} s", peer

    def bootstrap(Y, answers, average):
        def scores(rows):
            return [
                f1_score(Y[rows], each[rows], average=average, zero_division=0)
                for each in answers.values()
            ]

        stats.bootstrap([np.arange(len(Y))], scores, n_resamples=200, method="percentile")

    header = ["data", "metric", "of answers", "of models", "200 draws in SciPy take, times as long"]
    print_table(header, itertools.chain.from_iterable(map(lines, names or ["bibtex"])))


if __name__ == "__main__":
    run_parts(
        __doc__,
        [peers, multiclass, folds, scale, read],
        on_request=[tune, text, tables, embed, explain, comparing, delicious],
    )
