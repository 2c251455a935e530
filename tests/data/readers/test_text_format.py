import bz2
import gzip
import io
import itertools
import lzma
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file
from support import contents, dense, multilabel, write

import libsvm_ml as ml
from libsvm_ml._utils.vector_text import NUMBER, Shapes

CLEAN = "1,3 1:0.5 3:-2\n2 2:100\n 1:1\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(" ", "\t"),
        CLEAN.replace(" ", "   ").replace("\n", " \n\n"),
        "\ufeff# made by hand: 3 rows\n" + CLEAN.replace("\n", " # 7:7\n"),
        "# caf\xe9\n".encode("latin-1") + CLEAN.encode(),
        "3 , +1.0, 3:-2E0 01:.5\n2e0 2:+1e+2 3:0\n1:1.\n",
        "3 3 3\n" + CLEAN,
    ],
)
def test_the_same_data_however_it_is_typed(text):
    assert contents(write("data", text)) == (
        [[0.5, 0, -2], [0, 100, 0], [1, 0, 0]],
        [{1, 3}, {2}, set()],
    )


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(suffix, module):
    packed = module.compress(CLEAN.encode())
    assert contents(write(f"data.{suffix}", packed)) == contents(write("data", CLEAN))
    with pytest.raises(ValueError, match=f"cut.{suffix}: cannot be decompressed"):
        ml.read_dataset(write(f"cut.{suffix}", packed[:-9]))


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert contents("-") == contents(write("data", CLEAN))


@pytest.mark.parametrize("seed", range(6))
def test_reads_what_scikit_learn_writes(seed):
    X, Y = multilabel(seed, rows=10 + 200 * (seed % 3), features=12)
    X[:, 1:-1] *= X[:, 1:-1] > 0
    X *= 10.0 ** np.random.default_rng(seed).integers(-90, 90, X.shape)
    X = np.char.mod("%.16g", X).astype(float)  # the digits that it writes
    dump_svmlight_file(X, Y, "data", multilabel=True, zero_based=bool(seed % 2), comment="note")
    data = ml.read_dataset("data")
    assert_array_equal(dense(data.X), X)
    assert_array_equal(data.Y, Y)


@pytest.mark.parametrize("padding", [0, 2000])  # long files take another path
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 1:0,5", "decimals with a point"),
        ("1 1:1,2:1", "feature 1"),
        ("1 1:", "feature 1"),
        ("1 1: 2", "feature 1"),
        ("1 1:1:1", "feature 1"),
        ("1 1:1_0", "feature 1"),
        ("1 1:1e", "feature 1"),
        ("1 1:1-2", "feature 1"),
        ("1 1:1.2.3", "feature 1"),
        ("1 1:0x10", "feature 1"),
        ("1 1:inf", "feature 1"),
        ("1 1:1e999", "feature 1"),
        ("1 1:\u0663", "feature 1"),
        ("1 2:1 1:1 2:3", "feature 2 is given twice"),
        ("1 1:1 7", "index:value"),
        ("1 :1", "index:value"),
        ("1 -1:1", "index:value"),
        ("1 1.5:1", "index:value"),
        ("1 1e2:1", "index:value"),
        ("1 qid:x 1:1", "qid"),
        ("1 2147483648:1", "renumber"),
        ("1 2 1:1", "commas"),
        ("1,,2 1:1", "commas"),
        ("cat 1:1", "numeric labels"),
        ("1,0.5 1:1", "fractional"),
        ("3000000000 1:1", "renumber"),
    ],
)
def test_a_fault_is_named_with_its_line(line, cause, padding):
    with pytest.raises(ValueError, match=f"data, line {padding + 2}: .*{cause}"):
        ml.read_dataset(write("data", "1 1:1\n" * (padding + 1) + line + "\n2 1:1\n"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no rows"),
        ("# only this\n", "no rows"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0), "UTF-8"),
        ("4 3 3\n" + CLEAN, "claims 4 rows"),
        ("3 2 3\n" + CLEAN, "claims 2 features"),
        ("3 3 2\n" + CLEAN, "claims 2 labels"),
        ("a,b,label\n0.5,1,1\n", "numeric labels"),
    ],
)
def test_a_wrong_file_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        ml.read_dataset(write("data", text))


@pytest.mark.parametrize("indexed", [False, True])
def test_the_bulk_check_agrees_with_the_grammar(indexed):
    token, shapes = re.compile("[0-9]+:" * indexed + NUMBER), Shapes(indexed)
    short = [
        "".join(word) for size in range(6) for word in itertools.product("1-.e: ", repeat=size)
    ]
    rng = np.random.default_rng(0)
    pieces = ["1", "23", "4:", "4:5", "-", "+", ".", "e", "E-1", ":", " ", " 7:", "\t", "x"]
    for text in short + ["1:" + "".join(rng.choice(pieces, 4)) for _ in range(5000)]:
        for each in (text, text[2:]):
            valid = all(map(token.fullmatch, each.split()))
            expected = len(each.split()) * (1 + indexed) if valid else None
            assert shapes.count_numbers(each.encode()) == expected, each


def test_a_header_tells_that_a_blank_line_is_a_row():
    assert contents(write("data", "3 1 1\n0 0:1\n\n0 0:2\n")) == (
        [[1], [0], [2]],
        [{0}, set(), {0}],
    )


def test_the_index_base_belongs_to_the_training_file():
    train = ml.read_dataset(write("train", "1 0:1 2:1\n2 1:1\n"))
    test = write("test", "1 1:5\n")
    ml.train(train).save("model")
    for like in (train, ml.load_model("model")):
        assert contents(test, like=like)[0] == [[0, 5, 0]]
    model = ml.train(train)
    assert_array_equal(model.scores(ml.read_dataset(test)), model.scores([[0, 5, 0]]))


def test_feature_zero_never_shifts_a_one_based_model():
    train = ml.read_dataset(write("train", "1 1:1\n2 2:1\n"))
    with pytest.warns(UserWarning, match="feature 0"):
        assert contents(write("test", "1 0:7 1:5\n"), like=train)[0] == [[5, 0, 7]]


def test_unseen_test_labels_count_as_misses():
    model = ml.train(ml.read_dataset(write("train", "1 1:1\n1,2 1:-1\n")), C=10)
    report = ml.evaluate(model, ml.read_dataset(write("test", "1,9 1:1\n"), like=model))
    assert (report["micro_precision"], report["micro_recall"], report["coverage"]) == (1, 0.5, 2)
