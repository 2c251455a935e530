"""Text, multivalued and vector columns, beside scikit-learn's encoders and stock LibSVM."""

import json
import pickle
import shlex
import tracemalloc
import unicodedata
import zlib

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import SVC
from support import dense, label_sets, polars, read_text, run_python, without_request, write

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC, TunedSVC

TOPICS = {
    "bug": ["crashes", "error", 'says "oops"', "崩溃了", "💥", "it's broken"],
    "money": ["refund", "invoice", "charged\ntwice", "退款", "€5", "=SUM(A1)"],
    "ship": ["parcel", "late, again", "courier", "快递没到", "📦", "naïve\\route"],
}
FILLERS = ["please", "help", "my", "today", "the", "thanks", "你好", "a\ufffdb"]
KINDS = {"text": ["body"], "multivalued": ["places"]}


def tickets(seed=0, rows=90):
    rng = np.random.default_rng(seed)
    tags = [[name for name in TOPICS if rng.random() < 0.4] for _ in range(rows)]
    words = [[*rng.choice(FILLERS, 3), *(rng.choice(TOPICS[t]) for t in own)] for own in tags]
    return pd.DataFrame(
        {
            "body": ["" if at == 5 else " ".join(rng.permutation(w)) for at, w in enumerate(words)],
            "amount": rng.normal(2000, 300, rows).round(),
            "places": [
                rng.permutation(["de", "fr", "u k"])[: at % 3].tolist() for at in range(rows)
            ],
            "plan": rng.choice(["a", "b", "c"], rows),
            "embedding": list(rng.normal(size=(rows, 4)).round(3)),
            "tags": tags,
        }
    )


def dataset(frame, **options):
    kinds = {kind: [n for n in names if n in frame] for kind, names in KINDS.items()}
    return ml.read_dataset(frame, tags="tags", **kinds | options)


def by_scikit_learn(training, texts):
    ways = {}, {"analyzer": "char_wb", "ngram_range": (2, 5), "min_df": 2}
    blocks = [
        TfidfVectorizer(sublinear_tf=True, **way).fit(training).transform(texts) for way in ways
    ]
    return sparse.hstack(blocks).toarray() / np.sqrt(2)


@pytest.mark.parametrize("seed", range(3))
def test_text_is_tf_idf_of_words_and_pieces_from_the_training_rows(seed):
    frame = tickets(seed)[["body", "tags"]]
    frame.loc[80:, "body"] += " Zebra zebra"
    model = ml.train(dataset(frame)[:60])
    expected = by_scikit_learn(frame.body[:60], frame.body)
    assert_allclose(dense(model.transform(frame)), expected, atol=2e-6)
    assert not expected[5].any()
    for rows in (frame.body.tolist(), frame.body, frame.to_dict("records"), dataset(frame)):
        assert_array_equal(model.margins(rows), model.margins(frame))


@pytest.mark.filterwarnings("ignore:.*gaps fill")
def test_a_row_weight_counts_in_the_vocabulary():
    frame, weights = tickets(), np.arange(90) % 3
    weighted = ml.train(dataset(frame), sample_weight=weights, scale="standard")
    repeated = ml.train(dataset(frame.loc[frame.index.repeat(weights)]), scale="standard")
    assert_allclose(dense(weighted.transform(frame)), dense(repeated.transform(frame)), atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*gaps fill")
def test_folds_fit_their_own_vocabulary():
    data, fold = dataset(tickets()), np.arange(90) % 3
    options = {"C": 4, "tol": 1e-8, "scale": "minmax", "strategy": "binary-relevance"}
    held_out = ml.cross_predict(data, folds=fold, **options).margins
    for k in range(3):
        own = ml.train(data[fold != k], **options).margins(data[fold == k])
        assert_allclose(held_out[fold == k], own, atol=1e-5)


def test_spellings_of_one_text_agree():
    model = ml.train(dataset(tickets()[["body", "tags"]]))
    texts = ["naïve refund", unicodedata.normalize("NFD", "Naïve  REFUND\n")]
    assert_array_equal(*dense(model.transform(texts)))


def test_words_are_whole_in_every_script():
    words = ["किताब", "विद्यालय", "புத்தகம்", "বিদ্যালয়", "istanbul"]
    fitted = MulticlassSVC().fit(
        [f"{words[0]}, {words[1]}।", " ".join(words[2:4]) + " İSTANBUL"], [0, 1]
    )
    found = {name[5:] for name in fitted.get_feature_names_out() if name.startswith("text=")}
    assert found == {unicodedata.normalize("NFKC", word) for word in words}


def test_a_script_without_spaces_is_learned():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=120)
    noise = ["".join(rng.choice(list("的一是不了人我在有他"), 3)) for _ in y]
    frame = pd.DataFrame(
        {"body": [n + ["退款", "快递"][k] + n[::-1] for n, k in zip(noise, y, strict=True)]}
    )
    assert (
        MulticlassSVC(text=["body"], C=10).fit(frame[:80], y[:80]).score(frame[80:], y[80:]) > 0.9
    )


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.parametrize("scale", [None, "standard", "steps", "ramps", "robust", "l2"])
def test_each_block_has_the_spread_of_the_text(scale):
    frame = tickets()
    X = ml.train(dataset(frame), scale=scale).transform(frame)
    assert sparse.issparse(X)
    text = by_scikit_learn(frame.body, frame.body)
    assert_allclose(dense(X)[:, -text.shape[1] :], text, atol=2e-6)
    others = pdist(dense(X)[:, : -text.shape[1]], "sqeuclidean").mean()
    # The vector is one block, and the other columns are one.
    assert others == pytest.approx(2 * pdist(text, "sqeuclidean").mean(), rel=3e-3)


@pytest.mark.parametrize("scale", [None, "minmax", "ramps"])
def test_a_saved_model_answers_alike_in_a_new_process_and_in_stock_libsvm(scale, cli):
    model, test = ml.train(dataset(tickets()), C=4, scale=scale), tickets(1, 30)
    test["body"] += " unheard-of 新词 🦓"
    model.save("model")
    test.drop(columns="tags").to_csv("test.csv", index=False)
    code = (
        "m = ml.load_model('model'); print(m.margins(ml.read_dataset('test.csv', like=m)).tolist())"
    )
    assert_array_equal(
        json.loads(run_python(f"import libsvm_ml as ml; {code}")), model.margins(test)
    )
    assert_array_equal(pickle.loads(pickle.dumps(model)).margins(test), model.margins(test))
    assert ml.load_model("model").describe() == model.describe()
    cli("transform", "test.csv", "model", "test.svm")
    rows = upstream.svm_read_problem("test.svm")[1]
    values = upstream.svm_predict([], rows, upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, model.decision_values(test), atol=1e-9)
    trailer = json.loads(read_text("model").partition("#libsvm_ml=")[2])
    assert {"refund", "崩溃了"} < trailer["schema"]["attributes"][-1]["words"].keys()


@pytest.mark.parametrize("change", [{"kind": "song"}, {"x": {}}])
def test_a_forged_vocabulary_is_refused(change):
    ml.train(dataset(tickets())).save("model")
    head, _, trailer = read_text("model").partition("#libsvm_ml=")
    trailer = json.loads(trailer)
    del trailer["checksum"]
    trailer["schema"]["attributes"][-1] |= change
    compact = json.dumps(trailer, separators=(",", ":")).replace(" ", "\\u0020")
    lines = "".join(f"{line.strip()}\n" for line in (*head.splitlines(), compact) if line.strip())
    write("model", f'{head}#libsvm_ml={compact[:-1]},"checksum":{zlib.crc32(lines.encode())}}}')
    with pytest.raises(ValueError, match="trailer"):
        ml.load_model("model")


@pytest.mark.parametrize(
    "form", ["csv", "tsv", "parquet", "jsonl", "xlsx", "polars", "arrow", "pickle"]
)
def test_every_container_gives_the_same_features(form):
    frame = tickets()
    frame["body"] = "note " + frame.body  # a cell that starts with = would be a formula
    expected, source = dataset(frame), f"table.{form}"
    if form in ("csv", "tsv"):
        frame.to_csv(source, index=False, sep="," if form == "csv" else "\t")
    elif form == "jsonl":
        frame.to_json(source, orient="records", lines=True)
    elif form in ("parquet", "xlsx"):
        (frame.to_parquet if form == "parquet" else frame.to_excel)(source, index=False)
    elif form != "pickle":
        source = pa.Table.from_pandas(frame)
        source = polars().from_arrow(source) if form == "polars" else source
    data = (
        pickle.loads(pickle.dumps(expected))
        if form == "pickle"
        else ml.read_dataset(source, tags="tags", **KINDS)
    )
    assert_array_equal(dense(data.X), dense(expected.X))
    assert data.describe() == expected.describe()


@pytest.mark.parametrize("spell", [";".join, ", ".join, "|".join, str, json.dumps, set])
def test_multivalued_is_a_label_binariser(spell):
    frame = tickets()[["places", "tags"]]
    expected = MultiLabelBinarizer().fit_transform(frame.places)
    data = dataset(frame.assign(places=frame.places.map(spell)))
    assert_array_equal(dense(data.X), expected)
    with pytest.warns(UserWarning, match="unseen.*'mars' in 'places'"):
        row = ml.train(data).transform([{"places": spell(["mars", "fr"])}])
    assert dense(row).tolist() == [[0, 1, 0]]


def test_a_vector_alone_is_its_numbers_and_a_gap_is_their_mean():
    frame = tickets()[["embedding", "tags"]]
    X = np.vstack(frame.embedding)
    model, plain = (
        ml.train(dataset(frame), scale="standard"),
        ml.train(X, frame.tags, scale="standard"),
    )
    assert_allclose(model.margins(frame), plain.margins(X), atol=1e-9)
    filled = model.margins([{"embedding": None}])
    assert_allclose(filled, plain.margins([X.mean(axis=0)]), atol=1e-9)


@pytest.mark.parametrize("cell", ["[0.5, 1]", "[0.5 nan 1]", "soon"])
def test_a_bad_vector_is_named(cell):
    write("t.csv", "v,class\n" + '"[0.5, 1, 2]",a\n[1 2 3.5],b\n' * 30)
    train = ml.read_dataset("t.csv")
    write("u.csv", f'v,class\n[1 2 3],a\n"{cell}",b\n')
    with pytest.raises(ValueError, match=r"line 3, column 'v'.*no list of 3 finite numbers"):
        ml.read_dataset("u.csv", like=train)


def test_each_kind_is_found_and_said(cli):
    frame = tickets().assign(id=[f"T{at}" for at in range(90)])
    with pytest.warns(
        UserWarning, match="'id' set aside as ids, and 'body' taken for text"
    ) as said:
        found = ml.read_dataset(frame, tags="tags")
    assert len(said) == 1
    assert_array_equal(dense(found.X), dense(dataset(frame, ignore="id").X))
    frame.to_csv("t.csv", index=False)
    out = cli("tune", "--tags", "tags", "t.csv", "tuned")
    assert "1 multivalued (places)" in out and "1 text (body), 1 set aside as id (id)" in out
    cli(*shlex.split(out.splitlines()[-1])[1:-1], "again")
    assert without_request("again") == without_request("tuned")


def test_describe_counts_rows_without_words_and_the_commonest(cli):
    write("t.csv", "body,class\nthe cat,a\nThe dog saw the cat,b\n,a\n!,b\nthe end,a\n")
    (column,) = json.loads(cli("describe", "--json", "--text", "body", "t.csv"))["columns"]
    assert (column["kind"], column["gaps"], column["distinct"]) == ("text", 2, 5)
    assert column["commonest"] == {"the": 3, "cat": 2, "dog": 1}


def test_a_column_without_any_word_changes_nothing():
    frame = tickets()[["amount", "tags"]]
    models = [
        ml.train(dataset(f), gamma=1, scale="minmax") for f in (frame, frame.assign(body=None))
    ]
    assert_allclose(*(model.margins(frame.assign(body="new")) for model in models), atol=1e-9)


@pytest.mark.filterwarnings("default:.*are unknown", "default:.*gaps fill")
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_fasttext(ending, cli):
    lines = [
        "no tag here",
        "__label__a __label__b red, blue",
        "__label__a 1:2 red",
        "blue __label__b",
    ]
    data = ml.read_dataset(write("x.txt", "\ufeff" + ending.join(lines * 5) + ending))
    texts = ["no tag here", "red, blue", "1:2 red", "blue"] * 5
    assert label_sets(data.Y, data.labels) == [set(), {"a", "b"}, {"a"}, {"b"}] * 5
    assert_allclose(dense(data.X), by_scikit_learn(texts, texts), atol=2e-6)
    cli("train", "-c", 10, "x.txt", "model")
    write("new.txt", "red, blue\n\nblue\n")
    predicted = cli("predict", "new.txt", "model", "-").splitlines()
    assert (len(predicted), predicted[0], predicted[2]) == (3, "a,b", "b")
    assert json.loads(cli("evaluate", "--json", "x.txt", "model"))["micro_f1"] == 1


def test_fasttext_that_is_no_utf8_is_refused():
    with pytest.raises(ValueError, match=r"line 2.*UTF-8"):
        ml.read_dataset(write("x.txt", "__label__a tea\n__label__b café\n".encode("latin-1")))


@pytest.mark.filterwarnings("ignore:the model predicts no label")
def test_the_estimators_take_the_kinds():
    frame = tickets()
    X, Y = frame.drop(columns="tags"), MultiLabelBinarizer().fit_transform(frame.tags)
    expected = ml.train(dataset(frame), C=4, scale=None).margins(frame)
    assert_array_equal(clone(MultilabelSVC(C=4, **KINDS)).fit(X, Y).decision_function(X), expected)
    cells = X[["body", "amount"]].to_numpy()
    by_position = MultilabelSVC(text=[0]).fit(cells, Y).decision_function(cells)
    by_name = MultilabelSVC(text="body").fit(X[["body", "amount"]], Y).decision_function(X)
    assert_array_equal(by_position, by_name)
    assert TunedSVC(text=["body"]).fit(X[["body"]], Y).score(X, Y) > 0.9


def test_linear_coefficients_are_over_the_unscaled_features():
    frame = tickets()
    X, y = frame.drop(columns="tags"), frame.tags.map(len) > 1
    fitted = MulticlassSVC(kernel="linear", scale="standard", **KINDS).fit(X, y)
    assert "body=refund" in fitted.get_feature_names_out()
    values = dense(dataset(frame).X) @ dense(fitted.coef_)[0] + fitted.intercept_
    assert_allclose(values, fitted.decision_function(X), atol=1e-8)


def test_full_columns_beside_wide_sparse_ones_give_the_exact_kernel():
    rng = np.random.default_rng(0)
    rare = sparse.random(600, 9000, 0.004, random_state=0)
    X = sparse.hstack([rng.normal(3, 1, size=(600, 5)), rare], format="csr")
    y = dense(X[:, 0]).ravel() + rng.normal(size=600) > 3
    ours = MulticlassSVC(gamma=0.1, tol=1e-8).fit(X[:500], y[:500]).decision_function(X[500:])
    kernel = rbf_kernel(X, X[:500], 0.1)
    theirs = SVC(kernel="precomputed", tol=1e-8).fit(kernel[:500], y[:500])
    assert_allclose(ours, theirs.decision_function(kernel[500:]), atol=1e-5)


def test_a_long_document_costs_what_its_words_cost():
    model = ml.train(dataset(tickets()[["body", "tags"]]))
    document = "refund the invoice please " * 40_000
    tracemalloc.start()
    model.predict([document])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * len(document)  # its pieces would take 200 bytes for each character
