"""Sentence encoders, with a real one."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist
from sklearn.model_selection import GridSearchCV
from support import ROOT, dense, run_python, write

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC

THINGS = {"animal": "dog cat horse sheep rabbit goat", "vehicle": "car bus truck train tram van"}
TEXTS = [
    f"{start} {thing}"
    for each in THINGS.values()
    for thing in each.split()
    for start in ("a", "my old")
]
CLASSES = [name for name in THINGS for _ in range(12)]
FRAME = pd.DataFrame({"body": TEXTS, "size": np.arange(24) % 4 * 1.5, "class": CLASSES})
NEW = ["that donkey", "that lorry"]  # no word of theirs is known


@pytest.fixture(scope="module")
def library_model(encoder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(encoder)


def read(encoder, frame=FRAME):
    return ml.read_dataset(frame, text="body", embed=encoder)


def test_the_block_is_the_librarys_embedding_with_the_spread_of_the_words(encoder, library_model):
    model = ml.train(read(encoder))
    X, words = dense(model.transform(FRAME)), dense(read(None, FRAME.drop(columns="size")).X)
    assert_allclose(X[:, 1:-384], words)
    expected, spread = library_model.encode(TEXTS), pdist(words, "sqeuclidean").mean()
    factor = (spread / pdist(expected, "sqeuclidean").mean()) ** 0.5
    assert_allclose(X[:, -384:], factor * expected, atol=2e-4)
    assert pdist(X[:, :1], "sqeuclidean").mean() == pytest.approx(spread, rel=3e-3)
    model.save("model")
    values = upstream.svm_predict([], X, upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, model.decision_values(FRAME), atol=1e-9)
    again = pickle.loads(pickle.dumps(model))
    assert_allclose(again.margins(FRAME), model.margins(FRAME))


def test_the_file_needs_only_raw_text_and_loads_the_encoder_late(encoder, cli):
    FRAME.drop(columns="size").to_csv("t.csv", index=False)
    assert f"--embed={encoder}" in cli(
        "tune", "-t", 0, "--loss", "hinge", "--text", "body", "--embed", encoder, "t.csv", "model"
    )
    code = f"""
import sys, libsvm_ml as ml
model = ml.load_model("model")
print({encoder!r} in model.describe(), "torch" in sys.modules, *model.predict({NEW!r}))
"""
    assert run_python(code) == "True False animal vehicle\n"
    assert json.loads(cli("evaluate", "--json", "t.csv", "model"))["accuracy"] == 1
    model = ml.load_model("model")
    assert next(iter(model.explain(NEW[:1], column="body")[0])) == "donkey"
    assert next(iter(model.importances("animal", column="body"))) in THINGS["animal"].split()


def test_each_text_is_embedded_once(encoder, library_model, monkeypatch):
    seen, encode = [], type(library_model).encode

    def counting(self, texts, **options):
        seen.extend(texts)
        return encode(self, texts, **options)

    monkeypatch.setattr(type(library_model), "encode", counting)
    texts = [f"{text}, once" for text in TEXTS]
    data = read(encoder, pd.concat([FRAME.assign(body=texts)] * 2))
    ml.tune(data)
    ml.cross_validate(data, folds=3)
    GridSearchCV(MulticlassSVC(embed=encoder), {"C": [1, 4]}, cv=2).fit(texts, CLASSES)
    assert sorted(text for text in seen if text.endswith("once")) == sorted(texts)


def test_a_folder_that_moved_changed_or_brings_code(encoder, library_model):
    library_model.save("own")
    model = ml.train(read("own"))
    expected = model.margins(FRAME)
    Path("own").rename("moved")
    with pytest.raises(ValueError, match=r"folder .*own is missing"):
        model.predict(FRAME)
    assert_allclose(
        model.margins(ml.read_dataset(FRAME, like=model, embed="moved")), expected, atol=1e-5
    )
    Path("moved").rename("own")
    modules = json.loads(Path("own/modules.json").read_text())
    write("own/modules.json", json.dumps(modules[:2]))  # no longer of unit length
    with pytest.raises(ValueError, match="other embeddings"):
        model.predict(FRAME)
    write("own/mine.py", "open('ran', 'w')\nclass Pooling: pass\n")
    write("own/modules.json", json.dumps([modules[0], modules[1] | {"type": "mine.Pooling"}]))
    with pytest.raises(ValueError, match="no code of its own"):
        model.predict(FRAME)
    assert not Path("ran").exists()


def test_an_encoder_out_of_reach_gets_one_line(encoder):
    FRAME.to_csv("t.csv", index=False)
    words = [sys.executable, "-m", "libsvm_ml", "train", "-q", "--embed", "no/such", "t.csv"]
    done = subprocess.run(
        words, env=os.environ | {"HF_HUB_OFFLINE": "1"}, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert "t.csv: cannot load the encoder 'no/such'; check its name and the network" in line


def test_without_the_extra_or_without_text(monkeypatch, cli):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    FRAME.to_csv("t.csv", index=False)
    assert '".[embed]"' in cli("train", "--embed", "any/name", "t.csv", fails=True)
    assert "--text" in cli("train", "--embed", "any/name", "--ignore", "body", "t.csv", fails=True)
    with pytest.raises(ValueError, match="embed needs texts"):
        MulticlassSVC(embed="any/name").fit(np.eye(2), [0, 1])


def test_a_changed_length_limit_is_noticed(encoder, library_model, monkeypatch):
    library_model.save("own")
    model = ml.train(read("own"))
    monkeypatch.setattr(library_model, "max_seq_length", 64)
    library_model.save("own")
    with pytest.raises(ValueError, match="at 64 tokens"):
        model.predict(FRAME)


def test_a_cache_with_only_the_weights_gives_no_other_model(encoder, library_model):
    from huggingface_hub import constants

    name = "models--" + encoder.replace("/", "--")
    shutil.copytree(Path(constants.HF_HUB_CACHE, name), Path("cache", name), symlinks=True)
    next(Path("cache").rglob("modules.json")).unlink()
    FRAME.to_csv("t.csv", index=False)
    words = [sys.executable, "-m", "libsvm_ml", "train", "--embed", encoder, "t.csv"]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path("cache").resolve())}
    done = subprocess.run(words, env=os.environ | offline, capture_output=True, text=True)
    assert "lacks some of its settings" in done.stderr


def test_a_model_of_format_version_4_gives_its_stored_answers(encoder):
    model = ml.load_model(ROOT / "tests/stored/e678ef6/encoder/words.model")
    values = model.decision_values(["tasty pie", "stale roll"])
    assert_allclose(values, [[0.1655487], [0.0856411]], atol=1e-4)
