"""`compare`: its statistics, and what it takes as a method."""

import itertools
import os

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import TimeSeriesSplit

import libsvm_ml as ml

TRIALS = int(os.environ.get("LIBSVM_ML_TRIALS", 60))


def most_by_luck(share):
    """The count of trials that a true share exceeds once in a thousand runs."""
    return stats.binom.isf(0.001, TRIALS, share)


def tagged(seed=0, rows=90):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, X[:, :3] + rng.normal(0, 0.5, (rows, 3)) > 0.3


def with_errors(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), 1 - y, y)


@pytest.mark.parametrize(("errors", "groups", "p"), [(4, 200, 0.125), (2, 2, 0.5), (5, 5, 0.0625)])
def test_few_disagreements_get_the_exact_p(errors, groups, p):
    y = np.arange(200) // 100
    methods = {"a": y, "b": with_errors(y, range(errors))}
    row = ml.compare(y, methods, groups=np.arange(200) % groups)["b"]
    assert row["p"] == pytest.approx(p)
    assert row["difference"] == pytest.approx(-errors / 200)
    assert row["difference_interval"][0] <= row["difference"] < 0 <= row["difference_interval"][1]


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (3, 9), (20, 20), (35, 50), (1500, 1560)])
def test_p_for_accuracy_is_that_of_mcnemars_exact_test(wins, losses):
    y = np.arange(4000) % 2
    a, b = with_errors(y, range(wins)), with_errors(y, range(wins, wins + losses))
    report = ml.compare(y, {"a": a, "b": b})
    assert report["a"].keys() == {"score", "interval"}
    assert report["b"]["score"] == metrics.accuracy_score(y, b)
    assert report["b"]["p"] == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, abs=0.02)


@pytest.mark.parametrize("average", ["micro", "macro"])
@pytest.mark.parametrize("rate", ["precision", "recall", "f1"])
def test_p_is_the_share_of_all_swaps_that_differ_as_much(average, rate):
    rng = np.random.default_rng(1)
    Y, groups = rng.random((30, 5)) < [0.5, 0.3, 0.1, 0.05, 0.02], np.arange(30) % 5
    a, b = (Y ^ (rng.random(Y.shape) < share) for share in (0.05, 0.15))

    def distance(swaps):
        swapped = np.array(swaps)[groups, None]
        first, second = (
            getattr(metrics, f"{rate}_score")(Y, each, average=average, zero_division=0)
            for each in (np.where(swapped, b, a), np.where(swapped, a, b))
        )
        return abs(second - first)

    distances = np.array([distance(each) for each in itertools.product([False, True], repeat=5)])
    report = ml.compare(Y, {"a": a, "b": b}, metric=f"{average}_{rate}", groups=groups)
    assert report["b"]["p"] == pytest.approx(np.mean(distances >= distances[0] - 1e-9))


def drawn(rng, metric, rows, groups):
    """Give true labels, and a function that draws a method whose skill varies by group."""
    if metric == "accuracy":
        truth = rng.random(rows) < 0.5
    else:
        truth = rng.random((rows, 12)) < np.geomspace(0.4, 0.005, 12)
    members = np.arange(rows) % (groups or rows)

    def method():
        faults = rng.beta(2, 8, groups or rows)[members]
        if metric == "accuracy":
            return (truth ^ (rng.random(rows) < faults)) * 1
        return truth ^ (rng.random(truth.shape) < faults[:, None] * np.where(truth, 1, 0.1))

    return truth * 1, method, members if groups else None


@pytest.mark.parametrize("groups", [None, 5, 20])
@pytest.mark.parametrize("metric", ["accuracy", "micro_f1", "macro_f1"])
def test_equally_good_methods_differ_in_at_most_one_trial_of_twenty(metric, groups):
    alarms = 0
    for seed in range(TRIALS):
        truth, method, members = drawn(np.random.default_rng(seed), metric, 120, groups)
        methods = {"a": method(), "b": method()}
        report = ml.compare(truth, methods, metric=metric, groups=members, seed=seed)
        alarms += report["b"]["p"] < 0.05
    print(f"{metric}, {groups} groups: p < 0.05 in {alarms / TRIALS:.1%}")
    assert alarms <= most_by_luck(0.05)


@pytest.mark.parametrize("groups", [3, 5, 10])
@pytest.mark.parametrize("metric", ["accuracy", "micro_f1", "macro_f1"])
def test_an_interval_covers_the_true_value(metric, groups):
    truth, method, _ = drawn(np.random.default_rng(0), metric, 100_000, None)
    true_value, misses = ml.measure(truth, method())[metric], 0
    for seed in range(TRIALS):
        rows = 2000 if metric == "macro_f1" else 200  # so that the rarest label occurs
        truth, method, members = drawn(np.random.default_rng(seed), metric, rows, groups)
        row = ml.compare(truth, {"a": method()}, metric=metric, groups=members)["a"]
        assert row["interval"][0] <= row["score"] <= row["interval"][1]
        assert row["interval"][1] - row["interval"][0] < 0.95
        misses += not row["interval"][0] <= true_value <= row["interval"][1]
    print(f"{metric}, {groups} groups: covered in {1 - misses / TRIALS:.1%}")
    assert misses <= most_by_luck(0.07)


def test_on_single_rows_the_intervals_are_wilsons_and_students():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    a, b = (np.where(rng.random(400) < share, y, 1 - y) for share in (0.7, 0.8))
    row = ml.compare(y, {"a": a, "b": b})["b"]
    wilson = stats.binomtest((b == y).sum(), 400).proportion_ci(method="wilson")
    student = stats.ttest_rel((b == y) * 1, (a == y) * 1).confidence_interval()
    assert row["interval"] == pytest.approx(wilson, abs=0.001)
    assert row["difference_interval"] == pytest.approx(student)


def test_a_perfect_score_on_rare_labels_lies_in_its_interval():
    tags = [[f"tag{row % 40}"] for row in range(60)]
    row = ml.compare(tags, {"perfect": tags}, metric="macro_f1")["perfect"]
    assert 0.8 < row["interval"][0] < row["score"] == row["interval"][1] == 1


def test_results_of_cross_predict_are_compared_by_any_measure():
    X, Y = tagged()
    good, blind = (ml.cross_predict(each, Y, probability=True) for each in (X, X[::-1]))
    expected = ml.measure(Y, good.predicted, good.margins, probabilities=good.probabilities)
    of_all_three = {f"{rate}_at_{k}" for rate in ("precision", "recall") for k in (3, 5)}
    for metric in expected.keys() - of_all_three:
        report = ml.compare(Y, {"good": good, "blind": blind, "same": good}, metric=metric)
        assert report["good"]["score"] == pytest.approx(expected[metric])
        assert report["good"]["interval"][0] < expected[metric] < report["good"]["interval"][1]
        assert report["blind"]["p"] < 0.01, metric
        assert (report["same"]["p"], report["same"]["difference_interval"]) == (1, (0, 0))


def test_equal_models_are_equal_in_any_order_of_their_labels():
    X, Y = tagged()
    data, backwards = ml.Dataset(X, Y, ("a", "b", "c")), ml.Dataset(X, Y[:, ::-1], ("c", "b", "a"))
    models = {"one": ml.train(data), "other": ml.train(backwards)}
    assert models["one"].labels != models["other"].labels
    for metric in ("micro_f1", "macro_f1", "ranking_loss"):
        row = ml.compare(data, models, metric=metric)["other"]
        assert row["score"] == pytest.approx(ml.evaluate(models["one"], data)[metric])
        assert row["p"] == 1


def test_a_label_that_a_model_lacks_is_one_that_it_never_predicts():
    X, Y = tagged()
    data = ml.Dataset(X, Y, ("a", "b", "c"))
    old, new = ml.train(ml.Dataset(X, Y[:, 1:], ("b", "c"))), ml.train(data)
    report = ml.compare(data, {"old": old, "new": new}, metric="macro_f1")
    padded = np.column_stack([np.zeros(len(X)), old.predict(X)])
    expected = metrics.f1_score(Y, padded, average="macro", zero_division=0)
    assert report["old"]["score"] == pytest.approx(expected)
    assert report["new"]["p"] < 0.001


def test_a_label_without_a_column_in_the_test_table_is_not_scored():
    X, Y = tagged()
    frame = pd.DataFrame(X, columns=list("wxyz")).join(pd.DataFrame(Y, columns=list("abc")))
    model = ml.train(ml.read_dataset(frame, labels=["a", "b", "c"]))
    test = ml.read_dataset(frame.drop(columns="c"), labels=["a", "b"])
    expected = metrics.f1_score(Y[:, :2], model.predict(test)[:, :2], average="micro")
    assert ml.compare(test, {"m": model})["m"]["score"] == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["micro_f1", "ranking_loss"])
def test_only_the_rows_that_every_method_predicted_are_scored(metric):
    X, Y = tagged()
    later, whole = ml.cross_predict(X, Y, folds=TimeSeriesSplit(3)), ml.cross_predict(X, Y)
    plain = later.predicted if metric == "micro_f1" else later.margins
    report = ml.compare(Y, {"later": later, "whole": whole, "plain": plain}, metric=metric)
    rows = later.fold >= 0
    for name, each in {"later": later, "whole": whole, "plain": later}.items():
        expected = ml.measure(Y[rows], np.asarray(each.predicted[rows]), each.margins[rows])
        assert report[name]["score"] == pytest.approx(expected[metric])


def test_so_are_classes_with_gaps():
    X, Y = tagged()
    y = np.where(Y[:, 0], "yes", "no")
    later = ml.cross_predict(X, y, folds=TimeSeriesSplit(3))
    rows = later.fold >= 0
    assert ml.compare(y, {"m": later})["m"]["score"] == np.mean(later.predicted[rows] == y[rows])


def test_labels_are_refused_where_scores_are_needed():
    _, Y = tagged()
    lists = [np.flatnonzero(row).tolist() for row in Y]
    for labels, metric in itertools.product(
        (Y, Y * 1, pd.DataFrame(Y), lists), ("ranking_loss", "brier")
    ):
        with pytest.raises(ValueError, match="these are predicted labels; pass the model"):
            ml.compare(Y, {"m": labels}, metric=metric)
    for scores in (Y * 1.0, Y * 3, pd.DataFrame(Y * 0.5), (Y * 0.5).tolist()):
        assert ml.compare(Y, {"m": scores}, metric="ranking_loss")["m"]["score"] == 0


@pytest.mark.parametrize(
    ("metric", "meant"), [("average_precision", "macro_pr_auc"), ("roc_auc", "macro_auc")]
)
def test_scikit_learns_names_for_two_classes_lead_to_the_measure_that_was_meant(metric, meant):
    X, Y = tagged()
    y = Y[:, 0] * 1
    with pytest.raises(ValueError, match=meant):
        ml.compare(y, {"m": X[:, 0]}, metric=metric)
    with pytest.raises(ValueError, match=meant):
        ml.tune(X, y, metric=metric)
    score = ml.compare(y, {"m": X[:, 0]}, metric="macro_auc")["m"]["score"]
    assert score == pytest.approx(metrics.roc_auc_score(y, X[:, 0]))


def test_each_refusal_names_a_way_that_works():
    X, Y = tagged()
    data, model = ml.Dataset(X, Y, ("a", "b", "c")), ml.train(ml.Dataset(X, Y[:, 1:], ("b", "c")))
    with pytest.raises(ValueError, match="pass the model itself, or a DataFrame"):
        ml.compare(data, {"m": model.predict(X)})
    named = pd.DataFrame(model.predict(X), columns=model.labels)
    assert ml.compare(data, {"m": model, "named": named})["named"]["difference"] == 0
    with pytest.raises(ValueError, match="give a Dataset as the truth"):
        ml.compare(Y, {"m": model})
    with pytest.raises(ValueError, match="probability=True"):
        ml.compare(data, {"m": model}, metric="brier")


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [(list("abab"), list("aba")), (list("abab"), list("xyxy")), (np.eye(4), np.eye(4)[:, :3])],
)
def test_other_lengths_or_labels_are_refused(truth, predicted):
    with pytest.raises(ValueError, match="the method 'odd'"):
        ml.compare(truth, {"fine": truth, "odd": predicted})


def test_a_perfect_share_has_the_interval_of_the_units_that_it_rests_on():
    truth = np.arange(1000)[:, None] < [50, 0]
    found = np.arange(1000)[:, None] < [3, 0]
    row = ml.compare(truth, {"a": found}, metric="micro_precision")["a"]
    assert row["interval"] == pytest.approx(stats.binomtest(3, 3).proportion_ci(method="wilson"))
    y = np.arange(1000) % 2
    row = ml.compare(y, {"a": y}, groups=np.arange(1000) // 100)["a"]
    assert row["interval"] == pytest.approx(stats.binomtest(10, 10).proportion_ci(method="wilson"))


@pytest.mark.parametrize(
    ("metric", "shares", "skill", "groups"),
    [
        ("balanced_accuracy", [0.98, 0.02], 0.8, None),
        ("macro_recall", [0.95, 0.03, 0.02], 0.9, None),
        ("macro_f1", [0.95, 0.03, 0.02], 0.97, None),
        ("macro_precision", [0.96, 0.04], 0.99, None),
        ("mcc", [0.97, 0.03], 0.98, None),
        ("accuracy", [0.5, 0.5], 0.99, None),
        ("accuracy", [0.5, 0.5], 0.01, None),
        ("accuracy", [0.5, 0.5], 0.93, 10),
    ],
)
def test_intervals_cover_with_rare_classes_and_shares_near_the_ends(metric, shares, skill, groups):
    def answers(rng, rows, units):
        truth, members = rng.choice(len(shares), rows, p=shares), np.arange(rows) % units
        is_wrong = (rng.random(units) > skill)[members]
        return truth, (truth + is_wrong * rng.integers(1, len(shares), rows)) % len(shares), members

    true_value = ml.measure(*answers(np.random.default_rng(0), 100_000, 100_000)[:2])[metric]
    covered, trials = 0, 3 * TRIALS
    for seed in range(trials):
        truth, predicted, members = answers(np.random.default_rng(seed), 200, groups or 200)
        low, high = ml.compare(truth, {"a": predicted}, metric=metric, groups=members)["a"][
            "interval"
        ]
        covered += low <= true_value <= high
    print(f"{metric}, {shares}, {skill}: covered in {covered / trials:.1%}")
    assert covered >= 0.9 * trials
