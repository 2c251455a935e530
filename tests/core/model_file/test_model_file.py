import contextlib
import json
import re
import zlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import (
    CASES,
    KERNELS,
    STRATEGIES,
    problem_for,
    read_text,
    run_python,
    windows_lacks,
    write,
)

import libsvm_ml as ml


def small_file():
    data = ml.read_dataset(CASES / "nominal-train.arff")
    ml.train(data, strategy="calibrated", scale="minmax", probability=True).save("model")
    return read_text("model")


def with_trailer(text, change):
    """The file with another trailer and a checksum that fits it."""
    body, _, trailer = text.partition("\n#libsvm_ml=")
    trailer = json.loads(trailer)
    del trailer["checksum"]
    change(trailer)
    lines = [*map(str.strip, body.splitlines()), json.dumps(trailer, separators=(",", ":"))]
    checksum = zlib.crc32("".join(line + "\n" for line in lines).encode())
    return f"{body}\n#libsvm_ml={json.dumps(trailer | {'checksum': checksum})}"


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(4))
def test_a_round_trip_is_exact(strategy, seed):
    X, y = problem_for(strategy, seed)
    X[1], scale = X[0], [None, "minmax", "standard", "maxabs"][seed]
    probability = strategy in STRATEGIES[:3]
    model = ml.train(
        X, y, strategy=strategy, kernel=KERNELS[seed], scale=scale, probability=probability
    )
    model.save("first")
    loaded = ml.load_model(Path("first"))
    loaded.save("second")
    assert read_text("first") == read_text("second")
    assert (loaded.labels, loaded.scatter_ratios) == (model.labels, model.scatter_ratios)
    for method in ("decision_values", "scores", "predict", *["predict_proba"] * probability):
        assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_the_trailer_is_one_line_without_white_space():
    ml.train([[0], [1]], [{"a b"}, {"c\td", "\u00e9"}]).save("model")
    assert re.fullmatch(r"(?s).* \n\n#libsvm_ml=\{[!-~]*\}", read_text("model"))


def test_line_endings_and_a_byte_order_mark_do_no_harm():
    text = small_file()
    ml.load_model(write("copy", "\ufeff" + text.replace("\n", "\r\n") + "\r\n")).save("again")
    assert read_text("again") == text


def test_a_file_cut_at_any_byte_is_refused():
    text = small_file()
    trailer = text.index("#")
    for length in set(range(len(text))) - {trailer - 1, trailer}:
        with pytest.raises(ValueError, match=r"^cut"):
            ml.load_model(write("cut", text[:length]))
    assert ml.load_model(write("cut", text[:trailer])).labels == (1, 2, 3)


def test_a_changed_byte_is_refused_unless_it_means_the_same():
    data = small_file().encode()
    rng = np.random.default_rng(0)
    for at in range(len(data)):
        other = rng.choice([byte for byte in b"019-.:ex\xff\0" if byte != data[at]])
        with contextlib.suppress(ValueError):
            ml.load_model(write("garbled", data[:at] + bytes([other]) + data[at + 1 :])).save(
                "same"
            )
            assert read_text("same") == data.decode()  # as with 0e0 for 0.0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (r"nr_class 3", "nr_class 2", "rho must hold 1"),
        (r"nr_class 3", "nr_class 2000000000", "nr_class"),
        (r"total_sv \d+", "total_sv 2000000000", "total_sv"),
        (r"nr_sv \d+", "nr_sv 1", "nr_sv adds up"),
        (r"label 1 2", "label 2 2", "twice"),
        (r"rho .*\n", "", "rho line is missing"),
        (r"probB .*\n", "", "only one of"),
        (r"gamma .*", "gamma nan", "gamma"),
        (r"rho \S+", "rho NaN", "Java"),
        (r"SV\n\S+", "SV\ninf", "finite"),
        (r"SV\n(.*\n)", r"SV\n\1\1", "follows the last"),
    ],
)
def test_a_stock_file_must_agree_with_itself(old, new, message):
    stock = small_file().partition("\n#")[0]
    with pytest.raises(ValueError, match=message):
        ml.load_model(write("model", re.sub(old, new, stock, count=1)))


@pytest.mark.parametrize("seed", range(5))
def test_a_garbled_stock_file_loads_or_is_refused_but_never_crashes(seed):
    words = re.split("( |\n|:)", small_file().partition("\n#")[0])
    rng, refused = np.random.default_rng(seed), 0
    for _ in range(60):
        changed = list(words)
        changed[rng.integers(len(words))] = rng.choice(
            ["", "0", "-1", "9", "1e308", "2147483647", "\n"]
        )
        try:
            assert np.isfinite(
                ml.load_model(write("model", "".join(changed))).votes([[1, 0]])
            ).all()
        except ValueError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    "change",
    [
        {"strategy": "tree"},
        {"labels": ["p"]},
        {"schema": None},
        {"scaling": {"columns": [0]}},
        {"rho": [1.0]},
    ],
)
def test_a_forged_trailer_is_refused(change):
    text = small_file()
    assert ml.load_model(write("model", with_trailer(text, len))).labels == ("p", "q")
    with pytest.raises(ValueError, match=r"trailer|pairs"):
        ml.load_model(write("model", with_trailer(text, lambda trailer: trailer.update(change))))


def test_a_newer_version_is_refused():
    with pytest.raises(ValueError, match=r"version 8 is newer.*upgrade"):
        ml.load_model(write("model", small_file().replace('"version":7', '"version":8')))


def test_a_file_of_the_java_original():
    text = (
        "svm_type c_svc\nkernel_type linear\nnr_class 4\ntotal_sv 2\n"
        "rho NaN NaN 0.0 NaN Infinity -Infinity\nlabel 1 2 3 4\nnr_sv 1 0 0 1\nSV\n"
        "0.0 0.0 0.5 1:1.0 \n-0.5 0.0 0.0 1:-1.0 \n"
    )
    model = ml.load_model(write("model", text), strategy="binary-relevance")
    assert model.decision_values([[3]]).tolist() == [[0, 0, 3, 0, -1, 1]]
    assert model.predict([[3], [-3]]).tolist() == [[True, False, True], [False, False, True]]


@windows_lacks("limit on the size of a file")
def test_a_full_disk_leaves_the_old_file_whole():
    text = small_file()
    printed = run_python(
        "import resource, signal, libsvm_ml as ml\n"
        "model = ml.load_model('model')\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))\n"
        "try: model.save('model')\n"
        "except OSError as error: print(error.filename)"
    )
    assert printed == "model\n"
    assert read_text("model") == text
    assert sorted(path.name for path in Path().iterdir()) == ["model"]
