"""What one call to `tune` reaches on public test splits, beside other learners.

    python scripts/accuracy.py [table] [wide] [tables] [text] [folds] [per_pair] [precision]
    python scripts/accuracy.py [copies] [dates] [embed] [importances] [words] [suspects]

Only the training split is used to choose anything.
"""

import itertools
import re
import tempfile

import numpy as np
import pandas as pd
import searches
from cleanlab.rank import get_label_quality_scores
from public_data import (
    ENCODER,
    STANDARD,
    TABLES,
    TEXTS,
    dense,
    documents,
    embedded,
    files,
    is_tiny,
    load,
    options_for,
    print_table,
    run_parts,
)
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import apart, timed

import libsvm_ml as ml

MEASURES = ("micro_f1", "macro_f1", "ranking_loss")
FORESTS = {"random forest": RandomForestClassifier, "extra trees": ExtraTreesClassifier}


def forest_report(kind, train, test):
    """Its threshold, and whether each row gets a label, are chosen on out-of-bag rows."""
    forest = kind(10 if is_tiny() else 300, bootstrap=True, n_jobs=-1, random_state=0)
    forest.fit(train.X, train.Y)

    def chosen(scores, threshold, at_least_one):
        return (scores > threshold) | (at_least_one & (scores == scores.max(axis=1, keepdims=True)))

    def f1(rule):
        predicted = chosen(held_out, *rule)
        return (predicted & train.Y).sum() / (predicted.sum() + train.Y.sum())

    def present(by_label):
        """A label that training never saw has one class, absent."""
        return np.column_stack(
            [p[:, -1] * labels[-1] for p, labels in zip(by_label, forest.classes_, strict=True)]
        )

    held_out = present(out_of_bag(forest, train.X))
    rule = max(itertools.product(np.arange(0.1, 0.7, 0.01), (False, True)), key=f1)
    scores = present(forest.predict_proba(test.X))
    # Equal scores are put in a random order, so that a forest's many ties do not count against it.
    jitter = np.random.default_rng(0).random(scores.shape) * 1e-9
    return ml.measure(test.Y[:, : scores.shape[1]], chosen(scores, *rule), scores + jitter)


def out_of_bag(forest, X):
    """scikit-learn's own fails where a label has one class."""
    sums = [np.zeros((X.shape[0], len(labels))) for labels in forest.classes_]
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(X.shape[0]), drawn)
        for total, votes in zip(sums, tree.predict_proba(X[rows]), strict=True):
            total[rows] += votes
    return [total / np.maximum(1, total.sum(axis=1, keepdims=True)) for total in sums]


def figures(report):
    return " / ".join(f"{report[name]:.3f}" for name in MEASURES)


def table(names):
    def rows():
        for name in names or STANDARD:
            train, test = load(name)
            (plain, quick), (thorough, slow) = (
                timed(ml.tune, train, thorough=t) for t in (None, True)
            )
            reports = [ml.evaluate(each.model, test) for each in (plain, thorough)]
            reports += [forest_report(kind, train, test) for kind in FORESTS.values()]
            choice = "{scale}, {min_labels}".format(**thorough.params)
            yield name, *map(figures, reports), choice, f"{quick:.1f} s, {slow / quick:.1f}x"

    print_table(["set", "tune", "thorough", *FORESTS, "its scale, min_labels", "time"], rows())


def tuned_apart(name, metric):
    train, test = load(name)
    best, seconds = timed(ml.tune, train, metric=metric)
    return ml.evaluate(best.model, test)[metric], seconds


def wide(names):
    """Many and rare labels. delicious takes long, so it must be named, and gets no peers."""
    metrics = {"bibtex": ["micro_f1", "precision_at_1"], "corel5k": ["micro_f1"]}
    metrics |= {"sider": ["macro_auc"], "delicious": ["precision_at_1"]}

    def rows():
        for name in names or ("bibtex", "corel5k", "sider"):
            for metric in metrics.get(name, ["micro_f1"]):
                (score, seconds), peak = apart(tuned_apart, name, metric)
                peers = [] if name == "delicious" else [searches.linear_svc, searches.random_forest]
                theirs = (f"{peer(*load(name), metric):.3f}" for peer in peers)
                yield name, metric, f"{score:.3f}", f"{seconds:.0f} s", f"{peak:.0f} MB", *theirs

    print_table(["set", "tuned for", "tune", "time", "peak", "LinearSVC", "random forest"], rows())


def own_score(train, test, tuned=True, **options):
    metric = "accuracy" if (train.Y.sum(axis=1) == 1).all() else "micro_f1"
    model = ml.tune(train, metric=metric, **options).model if tuned else ml.train(train)
    return ml.evaluate(model, test)[metric]


def tables(names):
    """Accuracy, or micro-F1 for label sets."""

    def rows():
        results = []
        chosen = [each for each in names or () if each in TABLES]
        for name in chosen or TABLES[:: 10 if is_tiny() else 1]:
            train, test = load(name)
            ways = {"tuned": False}, {}, {"seed": 1}
            ours = (timed(own_score, train, test, **way) for way in ways)
            results.append([*ours, timed(searches.lightgbm, train, test)])
            yield name, *(f"{score:.3f}" for score, _ in results[-1])
        scores, seconds = np.moveaxis(results, 2, 0)
        yield "mean", *map("{:.4f}".format, scores.mean(axis=0))
        yield "over 2 points behind LightGBM", *(scores < scores[:, 3:] - 0.02).sum(axis=0)
        yield "seconds in all", *map("{:.0f}".format, seconds.sum(axis=0))

    print_table(["table", "train", "tune", "tune, seed 1", "LightGBM"], rows())


def text(names):
    """Micro-F1. The peer gets the words of the text alone."""

    def rows():
        for name in [each for each in names or () if each in TEXTS] or TEXTS:
            ours, seconds = timed(own_score, *load(name))
            peer = searches.linear_svc(*load(f"{name.removesuffix('-all')}-words"))
            yield name, f"{ours:.3f}", f"{seconds:.0f} s", f"{peer:.3f}"

    print_table(["set", "tune", "its time", "TF-IDF words and LinearSVC"], rows())


def embed(names):
    """Micro-F1 with a sentence encoder, after saving and loading the model."""

    def row(name):
        train, test = load(name, embed=ENCODER)
        with tempfile.TemporaryDirectory() as scratch:
            ml.tune(train).model.save(f"{scratch}/model")
            ours = ml.evaluate(ml.load_model(f"{scratch}/model"), test)["micro_f1"]
        return name, f"{ours:.3f}", f"{searches.logistic_regression(*embedded(name)):.3f}"

    chosen = [each for each in names or () if each in TEXTS] or ("netflix", "cooking")
    header = ["set", "tune with embed", "embeddings and a logistic regression"]
    print_table(header, map(row, chosen[: 1 if is_tiny() else None]))


def folds(names):
    """Thorough `tune` minus each forest, over five folds of both splits together."""

    def rows():
        for name in names or STANDARD:
            parts = load(name)
            X, Y = (
                np.vstack([dense(part.X) for part in parts]),
                np.vstack([part.Y for part in parts]),
            )
            data, fold_of, gaps = ml.Dataset(X, Y, parts[0].labels), ml.assign_folds(Y), []
            for fold in range(2 if is_tiny() else 5):
                train, test = data[fold_of != fold], data[fold_of == fold]
                ours = ml.evaluate(ml.tune(train, thorough=True).model, test)
                theirs = [forest_report(kind, train, test) for kind in FORESTS.values()]
                gaps.append([[ours[m] - report[m] for m in MEASURES] for report in theirs])
            means, errors = np.mean(gaps, axis=0), np.std(gaps, axis=0, ddof=1) / np.sqrt(len(gaps))
            yield name, *map("{:+.3f} ± {:.3f}".format, means.ravel(), errors.ravel())

    print_table(["set", *(f"{kind}: {name}" for kind in FORESTS for name in MEASURES)], rows())


def precision(names):
    """Each cell is precision / recall on the test rows."""

    def cell(train, test, least):
        try:
            report = ml.evaluate(ml.tune(train, min_precision=least).model, test)
        except ValueError:
            return "refused"
        return f"{report['micro_precision']:.3f} / {report['micro_recall']:.3f}"

    sets = names or (*STANDARD, "movies")
    rows = ((name, *(cell(*load(name), least) for least in (0.8, 0.9))) for name in sets)
    print_table(["set", "min_precision=0.8", "min_precision=0.9"], rows)


def copies(_):
    """With 30% of the training rows twice: the mean of five draws, and the widest gap."""

    def scores(train, test, seed):
        rows = np.random.default_rng(seed).permutation(len(train))
        best = ml.tune(train[np.append(rows, rows[: int(0.3 * len(rows))])])
        return best.score, ml.evaluate(best.model, test)[best.metric]

    def row(name):
        draws = np.array([scores(*load(name), seed) for seed in range(5)])
        return name, *map("{:.3f}".format, [*draws.mean(axis=0), np.abs(np.diff(draws)).max()])

    print_table(["table", "reported", "test", "widest gap"], map(row, ("credit", "contraceptive")))


def dates(names):
    """With a random date from one quarter added: `train`'s score then, and half a year later."""

    def scores(name):
        rng, (train, test) = np.random.default_rng(0), map(pd.read_csv, files(name))

        def dated(frame, start):
            days = pd.to_timedelta(rng.integers(90, size=len(frame)), unit="D")
            return frame.assign(day=pd.Timestamp(start) + days)

        data = ml.read_dataset(dated(train, "2023-01-01"), **options_for(name))
        tests = (ml.read_dataset(dated(test, start), like=data) for start in ("2023-01", "2023-07"))
        return [own_score(data, each, tuned=False) for each in tests]

    chosen = [each for each in names or () if each in TABLES] or TABLES[:: 10 if is_tiny() else 1]
    means = np.mean([scores(name) for name in chosen], axis=0)
    print_table(["in the quarter", "half a year later"], [map("{:.4f}".format, means)])


def importances(names):
    """With a random category and a random number added, beside shuffling the training rows."""

    def row(name):
        rng, frame = np.random.default_rng(0), pd.read_csv(files(name)[0])
        frame["random category"] = rng.choice(list("abcde"), len(frame))
        frame["random number"] = rng.normal(size=len(frame))
        model = ml.tune(ml.read_dataset(frame, **options_for(name))).model
        shares, values = model.importances(), model.decision_values(frame)

        def change(column):
            shuffled = frame.assign(**{column: rng.permutation(frame[column])})
            return ((model.decision_values(shuffled) - values) ** 2).mean()

        squares = np.array([np.mean([change(column) for _ in range(3)]) for column in shares])
        gap = np.abs(squares / squares.sum() - list(shares.values())).max()
        return name, f"{gap:.3f}", f"{shares['random category']:.3f}"

    chosen = [each for each in names or () if each in TABLES] or TABLES[:: 10 if is_tiny() else 1]
    print_table(["table", "widest gap", "the random category's share"], map(row, chosen))


def words(_):
    """Whether a row's three strongest words matter more to its best label than three others."""
    model, rng, wins = ml.tune(load("netflix")[0]).model, np.random.default_rng(0), []
    for text in list(documents("netflix"))[1][0][:200]:
        effects = model.explain([text], column="description")[0]
        ranked = sorted(effects, key=effects.get, reverse=True)
        choices = ranked[:3], rng.permutation(ranked[3:])[:3]
        shorter = [re.sub(rf"(?i)\b({'|'.join(each)})\b", "", text) for each in choices]
        margins = model.margins([text, *shorter])
        strongest, others = margins[1:, margins[0].argmax()]
        wins.append(strongest < others)
    label = "Horror Movies" if "Horror Movies" in model.labels else model.labels[0]
    speaking = list(model.importances(label, column="description"))[:8]
    print_table(["rows where they do", label], [(f"{np.mean(wins):.1%}", ", ".join(speaking))])


def suspects(names):
    """The share of planted mistakes among the first 75 suspects, in five draws."""

    def shares(train, seed):
        rng, X, Y = np.random.default_rng(seed), dense(train.X), np.array(train.Y)
        rows = rng.permutation(len(Y))[: min(75, len(Y) // 5)]
        peer = make_pipeline(StandardScaler(), LogisticRegressionCV(Cs=5, cv=3, max_iter=300))
        if is_classes := (Y.sum(axis=1) == 1).all():
            y = Y.argmax(axis=1)
            y[rows] = (y[rows] + rng.integers(1, Y.shape[1], len(rows))) % Y.shape[1]
            planted = set(zip(rows, y[rows], strict=True))
        else:
            y, planted = Y, set(zip(rows, rng.integers(Y.shape[1], size=len(rows)), strict=True))
            for cell in planted:
                y[cell] ^= True
        ours = [(each["row"], each["label"]) for each in ml.find_suspects(X, y)]
        folds = KFold(5, shuffle=True, random_state=seed)
        quality = np.ones(Y.shape)
        for at, own in enumerate([y] if is_classes else y.T * 1):
            chances = cross_val_predict(peer, X, own, cv=folds, method="predict_proba")
            scores = get_label_quality_scores(own, chances, method="normalized_margin")
            quality[np.arange(len(Y)), y if is_classes else at] = scores
        theirs = list(zip(*np.unravel_index(quality.argsort(axis=None), Y.shape), strict=True))
        return [len(planted.intersection(each[: len(rows)])) / len(rows) for each in (ours, theirs)]

    def row(name):
        draws = np.array([shares(load(name)[0], seed) for seed in range(1 if is_tiny() else 5)])
        return name, *(
            f"{each.mean():.0%} ({each.min():.0%} to {each.max():.0%})" for each in draws.T
        )

    sets = names or ("satimage", "spambase", "scene", "emotions")
    print_table(["set", "find_suspects", "cleanlab with a logistic regression"], map(row, sets))


def per_pair(names):
    def rows():
        for name, own in itertools.product(
            names or ("emotions", "scene", "yeast", "medical", "enron"), (False, True)
        ):
            train, test = load(name)
            result, seconds = timed(ml.tune, train, metric="micro_f1", per_pair=own)
            report = ml.evaluate(result.model, test)
            figures = (f"{report[measure]:.3f}" for measure in ("micro_f1", "ranking_loss"))
            yield name, own, f"{seconds:.1f} s", *figures

    print_table(["set", "per_pair", "time", "micro-F1", "ranking loss"], rows())


if __name__ == "__main__":
    run_parts(
        __doc__,
        [table, wide, tables, text, per_pair, precision, copies, dates],
        on_request=[folds, embed, importances, words, suspects],
    )
