"""What each kind of stored object is asked. A release's folder holds its answers as JSON."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

import libsvm_ml as ml
from libsvm_ml import svmutil

V1 = Path(__file__).parent / "v1"
TICKETS = V1.parents[1] / "cases/tickets.csv"
ORDERS = V1.with_name("1484f52") / "orders.csv"
REVIEWS = V1.with_name("41715c1") / "reviews.csv"
LATER_REVIEWS = REVIEWS.with_name("later.csv")  # with spellings that the training rows lack
VISITS = V1.with_name("e678ef6") / "visits.csv"
LATER_VISITS = VISITS.with_name("later.csv")  # with dates after those of the training rows
SALES = V1.with_name("ce17617") / "sales.csv"
LATER_SALES = SALES.with_name("later.csv")  # with numbers beyond those of the training rows
AS_THEN = {"gamma": "auto", "scale": None, "tol": 1e-9}  # the changelog's step
ROWS = np.array([[0.3, 1.1, -0.4], [-1.5, 0.2, 1.0], [0.9, 2.0, 0.1], [-2.0, -1.0, 0.0]])


def of_model(model, rows=ROWS):
    answers = {"strategy": model.strategy, "labels": model.labels}
    answers["scatter_ratios"] = list((model.scatter_ratios or {}).values())
    for method in ("predict", "decision_values", "votes", "scores"):
        answers[method] = getattr(model, method)(rows)
    with suppress(ValueError):  # trained without probabilities
        answers["predict_proba"] = model.predict_proba(rows)
    return answers


def of_dataset(data):
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    answers = {"X": X, "Y": data.Y, "labels": data.labels, "form": type(data.X).__name__}
    # Folds fill gaps from the cells behind X, so this needs all that a Dataset holds.
    report = ml.cross_validate(data, folds=np.arange(len(X)) % 2, C=10, **AS_THEN)
    values = ml.train(data, **AS_THEN).decision_values(data)
    return answers | {"ranking_loss": report["ranking_loss"], "decision_values": values}


def of_rows(data):
    X = data.X.toarray() if sparse.issparse(data.X) else data.X
    return {"X": X, "Y": data.Y, "labels": data.labels}


def of_reviews(model):
    later = ml.read_dataset(LATER_REVIEWS, like=model)
    return of_model(model, later) | {"Y": np.ma.filled(later.Y, False), "read": later.labels}


def of_later_rows(model, path):
    later = ml.read_dataset(path, like=model)
    features = sparse.csr_array(model.transform(later)).toarray()
    return of_model(model, later) | {"features": features, "params": repr(model.params)}


def of_held_out(result):
    names = "predicted", "scores", "probabilities", "fold", "labels", "margins"
    return {name: getattr(result, name) for name in names}


def of_tuning(result):
    answers = {"params": repr(result.params), "table": repr(result.table)}
    return answers | {"metric": result.metric, "score": result.score} | of_model(result.model)


def of_estimator(estimator):
    answers = {"predict": estimator.predict(ROWS), "classes": estimator.classes_}
    answers |= {"C": estimator.get_params()["C"], "predict_proba": estimator.predict_proba(ROWS)}
    return answers | {"decision_values": estimator.model_.decision_values(ROWS)}


def of_two_labels(estimator):
    return {"predict": estimator.predict(ROWS), "names": estimator.model_.labels}


def of_svmutil(model):
    labels, _, values = svmutil.svm_predict([], ROWS.tolist(), model, "-q")
    labels = [np.round(label, 6).tolist() for label in labels]
    return {"labels": repr(labels), "values": values, "coef": model.get_sv_coef()}


ASK = {
    "model": of_model,
    "named": lambda model: of_model(model, ml.read_dataset(V1 / "boats.arff", like=model)),
    "tickets": lambda model: of_model(model, ml.read_dataset(TICKETS, like=model)),
    "orders": lambda model: of_model(model, ml.read_dataset(ORDERS, like=model)),
    "reviews": of_reviews,
    "visits": lambda model: of_later_rows(model, LATER_VISITS),
    "sales": lambda model: of_later_rows(model, LATER_SALES),
    "heldout": of_held_out,
    "counts": lambda model: of_model(model, [{"tea": 2}, {"milk": 1, "other": 4}]),
    "twolabels": of_two_labels,
    "kernel": lambda model: of_model(model, ROWS @ np.arange(18).reshape(3, 6) / 9),
    "dataset": of_dataset,
    "rows": of_rows,
    "tuning": of_tuning,
    "estimator": of_estimator,
    "svmutil": of_svmutil,
}
