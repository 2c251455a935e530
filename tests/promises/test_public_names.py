"""What the manual promises. An entry changes only with a gain and its step in CHANGELOG.md."""

import inspect
import json
import re
from pkgutil import resolve_name

import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from support import ROOT, STRATEGIES, multilabel, read_text

import libsvm_ml as ml

MODELS = ROOT / "tests/stored/v1"
SVM = (
    "kernel='rbf', loss='hinge', C=1.0, gamma='scale', degree=3, coef0=0.0, nu=None, tol=0.001, class_weight=None, "
    "probability=False, pair_C=None, seed=0, n_jobs=None, memory_mb=None"
)
OF_SVC = (
    "random_state=None, cache_size=None, shrinking=None, verbose=False, "
    "decision_function_shape='ovr', break_ties=False, max_iter=-1, categorical=None, numeric=None, text=None, multivalued=None, column_weights=None, embed=None"
)
SIGNATURES = {
    "read_dataset": "source, *, labels=None, like=None, ignore=(), tags=None, tag_separator=None, categorical=(), numeric=(), text=(), multivalued=(), blank_is_no=False, dates=None, decimal=None, header=True, encoding=None, embed=None, sheet=None",
    "train": f"X, y=None, *, strategy=None, {SVM}, scale='auto', threshold=0.0, progress=None, sample_weight=None, min_labels=0, column_weights=None",
    "load_model": "path, *, strategy=None",
    "evaluate": "model, X, y=None, *, k=(1, 3, 5), zero_division=0, per_label=False, "
    "top_k=None, min_labels=None, sample_weight=None",
    "cross_validate": "X, y=None, *, folds=5, seed=0, shuffle=None, k=(1, 3, 5), zero_division=0, "
    "groups=None, sample_weight=None, per_fold=False, tune=False, **options",
    "tune": "X, y=None, *, metric=None, folds=None, seed=0, per_pair=False, C=None, gamma=None, "
    "scale='auto', shuffle=None, thorough=None, groups=None, sample_weight=None, min_precision=None, zero_division=0, **options",
    "assign_folds": "y, folds=5, *, groups=None, seed=0, shuffle=None",
    "cross_predict": "X, y=None, *, folds=5, groups=None, sample_weight=None, seed=0, shuffle=None, tune=False, **options",
    "compare": "truth, predicted, *, metric=None, groups=None, seed=0",
    "measure": "truth, predicted=None, scores=None, *, probabilities=None, labels=None, k=(1, 3, 5), zero_division=0, per_label=False",
    "Model.compact": "self, vectors=1000",
    "Model.shift_threshold": "self, by",
    "estimators.TunedSVC": "*, metric=None, folds=None, cv=None, shuffle=None, loss=None, thorough=None, per_pair=False, min_precision=None, "
    "zero_division=0, strategy=None, kernel='rbf', C=None, gamma=None, degree=3, coef0=0.0, nu=None, "
    "tol=None, class_weight=None, probability=False, scale='auto', threshold=None, seed=0, "
    "random_state=None, n_jobs=None, memory_mb=None, progress=False, categorical=None, numeric=None, text=None, multivalued=None, column_weights=None, embed=None",
    "Dataset": "X, Y, labels",
    "Model.decision_values": "self, X",
    "Model.votes": "self, X",
    "Model.scores": "self, X",
    "Model.margins": "self, X",
    "Model.predict": "self, X, *, top_k=None, min_labels=None, decoder='vote', names=False",
    "Model.explain": "self, X, label=None, *, column=None",
    "find_suspects": "X, y=None, *, folds=None, groups=None, sample_weight=None, **options",
    "Model.predict_proba": "self, X",
    "Model.transform": "self, X",
    "Model.importances": "self, label=None, *, column=None",
    "Model.describe": "self",
    "Dataset.describe": "self",
    "Model.save": "self, path",
    "svmutil.svm_read_problem": "data_source, return_scipy=False",
    "svmutil.svm_problem": "y, x, isKernel=False",
    "svmutil.svm_parameter": "options=None",
    "svmutil.svm_train": "arg1, arg2=None, arg3=None",
    "svmutil.svm_train_multilabel": "prob, param, y_labels, num_labels, mode",
    "svmutil.svm_predict": "y, x, m, options=''",
    "svmutil.svm_predict_values": "model, x",
    "svmutil.svm_predict_votevector": "model, x",
    "svmutil.svm_save_model": "model_file_name, model",
    "svmutil.svm_load_model": "model_file_name",
    "estimators.MultilabelSVC": f"*, strategy='calibrated', {SVM}, scale=None, threshold=0.0, top_k=None, "
    f"min_labels=0, progress=False, {OF_SVC}",
    "estimators.MulticlassSVC": f"*, strategy='pairwise', {SVM}, scale=None, threshold=0.0, decoder='vote', "
    f"progress=False, {OF_SVC}",
}
COMMON = "--labels --tags --tag-separator --ignore --categorical --numeric --text --multivalued --date --decimal --no-header --encoding --sheet --embed --blank-is-no --jobs --memory-mb -q --help"
TRAINING = (
    "-s -t -d -r -n -e -m -h -b -wi -c -g -v --strategy --loss --class-weight --threshold --seed "
    "--scheduler --scale --groups --weights --min-labels --column-weight --shuffle --no-shuffle"
)
FLAGS = {
    "train": f"{TRAINING} --like --also -p --pair-c --json --at --zero-division",
    "tune": f"{TRAINING} --like --also --folds --metric --per-pair --plot --thorough --no-thorough --min-precision --outer-folds --json --zero-division",
    "predict": "--top-k --min-labels --strategy -b --ranking --decoder --shift-threshold --decision-values --keep",
    "compare": "--metric --groups --json",
    "describe": "--json",
    "explain": "--strategy --row --plot --keep",
    "suspects": f"{TRAINING} --folds --metric --thorough --no-thorough --keep",
    "transform": "--strategy",
    "evaluate": "--top-k --min-labels --strategy --json --per-label --at --zero-division "
    "--plot --weights --shift-threshold",
}
MEASURES = (
    "hamming_loss subset_accuracy example_accuracy example_precision example_recall example_f1 "
    "micro_precision micro_recall micro_f1 macro_precision macro_recall macro_f1 ranking_loss "
    "error_set_size is_error one_error coverage average_precision micro_auc macro_auc "
    "precision_at_1 precision_at_3 precision_at_5 ndcg_at_1 ndcg_at_3 ndcg_at_5 "
    "micro_pr_auc macro_pr_auc recall_at_1 recall_at_3 recall_at_5"
)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    promised = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    actual = inspect.signature(resolve_name(f"libsvm_ml.{name}")).parameters
    for at, parameter in enumerate(promised.values()):
        assert actual[parameter.name].replace(annotation=parameter.empty) == parameter
        assert parameter.kind >= parameter.KEYWORD_ONLY or list(actual)[at] == parameter.name
    for added in (actual[each] for each in actual.keys() - promised.keys()):
        assert added.default is not added.empty or added.kind == added.VAR_KEYWORD


def test_nothing_is_exported_without_a_promise():
    assert set(ml.__all__) == {name.split(".")[0] for name in SIGNATURES} - {
        "svmutil",
        "estimators",
    }
    methods = {name.removeprefix("Model.") for name in SIGNATURES if name.startswith("Model.")}
    public = {name for name in dir(ml.Model) if not name.startswith("_")}
    assert public == methods | {"labels", "strategy", "scatter_ratios", "params"}


def test_the_keys_of_results():
    X, Y = multilabel()
    best = ml.tune(X, Y, C=1, gamma=0.1)
    assert best.metric == "micro_f1"
    assert best.score in [row["score"] for row in best.table]
    assert best.table[0].keys() >= {"strategy", "scale", "gamma", "C", "threshold", "score"}
    report = ml.evaluate(best.model, X, Y, per_label=True)
    assert report.keys() >= set(MEASURES.split())
    assert report["per_label"][0].keys() >= {
        "support",
        "precision",
        "recall",
        "f1",
        "auc",
        "pr_auc",
    }
    spreads = {name + suffix for name in MEASURES.split() for suffix in ("", "_std")}
    assert ml.cross_validate(X, Y, **best.params).keys() >= spreads


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command, cli):
    listed = re.findall(r"(?m)(?:^  |, )(-[-\w]+)", cli(command, "--help"))
    assert set(listed) >= {*FLAGS[command].split(), *COMMON.split()}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_files_of_version_1_open_whole(strategy):
    expected = json.loads(read_text(MODELS / f"{strategy}.json"))
    released = ml.load_model(MODELS / f"{strategy}.model")
    released.save("again")
    for model in (released, ml.load_model("again")):
        assert (model.strategy, list(model.labels)) == (strategy, expected["labels"])
        assert list((model.scatter_ratios or {}).values()) == expected.get("scatter_ratios", [])
        rows = ml.read_dataset(MODELS / expected["rows"], like=model).X
        assert model.predict(rows).tolist() == expected["predict"]
        for method in expected.keys() & {"decision_values", "predict_proba"}:
            assert_allclose(getattr(model, method)(rows), expected[method], atol=1e-9)


@pytest.mark.parametrize("strategy", ["binary-relevance", "tree"])
def test_upstream_confirms_the_expected_values(strategy):
    expected = json.loads(read_text(MODELS / f"{strategy}.json"))
    model = upstream.svm_load_model(str(MODELS / f"{strategy}.model"))
    values = upstream.svm_predict([], ml.read_dataset(MODELS / expected["rows"]).X, model, "-q")[2]
    assert_allclose(values, expected["decision_values"], atol=1e-9)
