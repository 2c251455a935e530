import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import contents, dense, write

import libsvm_ml as ml

HEADER = """@relation r
@attribute x numeric
@attribute colour {red,green,'deep blue'}
@attribute p {0,1}
@attribute q {0,1}
@data
"""
CLEAN = HEADER + "1.5,red,1,0\n0,'deep blue',1,1\n-2,green,0,0\n"
EXPECTED = [[1.5, 1, 0, 0], [0, 0, 0, 1], [-2, 0, 1, 0]], [{"p"}, {"p", "q"}, set()]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff\n% it's a comment\n" + CLEAN.replace("\n", " % {'\r\n"),
        CLEAN.replace("@attribute ", "@ATTRIBUTE\t").replace("numeric", "Real").replace("@d", "@D"),
        CLEAN.replace(",", " , ").replace("'", '"'),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(" {", "{").rstrip(),
        CLEAN.replace("p {0,1}", "p {1,0}").replace("q {0,1}", "q numeric"),
        CLEAN.replace("1.5,red,1,0", "'1.5','red','1',0,{1}"),
        HEADER + "{0 1.5,2 1}\n{ 3 1, 1 'deep blue', 2 1 }\n-2,green,0,0\n",
        HEADER.replace("{0,1}", "{TRUE,FALSE}")
        + "{0 1.5,3 FALSE}\n{1 'deep blue'}\n-2,green,FALSE,FALSE\n",
    ],
)
def test_the_same_data_however_it_is_typed(text):
    assert contents(write("data.arff", text), labels=-2) == EXPECTED


def test_every_way_to_name_the_labels():
    write("nested.xml", '<labels><label name="q"><label name="p"/></label></labels>')
    meka = CLEAN.replace("@relation r", "@relation 'r: -C -2 -split 50'")
    assert contents(write("meka.arff", meka)) == EXPECTED
    for labels in ("nested.xml", ["q", "p"], -2):
        data = ml.read_dataset(write("data.arff", CLEAN), labels=labels)
        assert data.labels == ("p", "q")
    beside = write("nested-train.arff.gz", gzip.compress(meka.replace("-2 -", "1 -").encode()))
    assert contents(beside) == EXPECTED, "the XML beside the file wins over -C"
    with pytest.raises(ValueError, match="which attributes are labels"):
        ml.read_dataset("data.arff")


def test_a_class_attribute_gives_a_single_label_problem():
    text = "@relation r\n@attribute x real\n@attribute kind {oak,ash,elm}\n@data\n1,ash\n5,oak\n"
    model = ml.train(ml.read_dataset(write("data.arff", text)))
    assert model.predict(ml.read_dataset("data.arff", like=model).X).tolist() == ["ash", "oak"]


def test_missing_values_take_the_training_mean_and_mode():
    train = ml.read_dataset(write("a", HEADER + "1,green,1,0\n?,?,0,1\n5,green,1,1\n"), labels=-2)
    assert train.X[1].tolist() == [3, 0, 1, 0]
    ml.train(train).save("model")
    X, _ = contents(write("b", HEADER + "?,?,1,0\n9,red,1,0\n"), like=ml.load_model("model"))
    assert X[0] == [3, 0, 1, 0]


def test_a_test_file_is_matched_by_name():
    ml.train(ml.read_dataset(write("a", CLEAN), labels=-2)).save("model")
    model = ml.load_model("model")
    shuffled = """@relation t
@attribute q {1,0}
@attribute colour {green,'deep blue',red}
@attribute p {0,1}
@attribute x numeric
@data
0,red,1,1.5
1,'deep blue',1,0
0,green,0,-2
"""
    assert contents(write("b", shuffled), like=model) == EXPECTED
    for old, new, name in [
        (" x ", " z ", "'x'"),
        ("red", "pink", "'colour'"),
        (" p ", " r ", "'p'"),
    ]:
        with pytest.raises(ValueError, match=name):
            ml.read_dataset(write("c", shuffled.replace(old, new)), like=model)


@pytest.mark.parametrize(
    "kind", ["string", "date 'yyyy-MM-dd'", "relational\n@attribute a real\n@end id"]
)
def test_unusable_attributes_are_named_and_can_be_ignored(kind):
    text = CLEAN.replace("@attribute x", f"@attribute id {kind}\n@attribute x")
    header, rows = text.split("@data\n")
    write("data", header + "@data\n" + "".join(f"'a, b',{row}\n" for row in rows.splitlines()))
    with pytest.raises(ValueError, match=f"line 2: attribute 'id' is of type {kind[:4]}.*ignore"):
        ml.read_dataset("data", labels=-2)
    assert contents("data", labels=-2, ignore=["id"]) == EXPECTED
    assert contents("data", like=ml.read_dataset("data", labels=-2, ignore=["id"])) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,red,1", "expected 4"),
        ("1,5,red,1,0", "expected 4"),
        ("1,,1,0", "empty"),
        ("1,pink,1,0", "'colour' does not declare the value 'pink'"),
        ("1,red,2,0", "'p' does not declare"),
        ("nan,red,1,0", "'x' has the value 'nan'"),
        ("1_0,red,1,0", "'x' has the value"),
        ("1,'red,1,0", "never closed"),
        ("1,red,1,0,{-0.5}", "instance weight"),
        ("{0 1}, {NaN}", "instance weight"),
        ("{0 1,0 2}", "'x' is given twice"),
        ("{4 1}", "no attribute index"),
        ("{-1 1}", "no attribute index"),
        ("{0 1", "sparse row"),
    ],
)
def test_a_fault_is_named_with_its_line(row, cause):
    with pytest.raises(ValueError, match=f"data, line 10: .*{cause}"):
        ml.read_dataset(write("data", CLEAN + row + "\n"), labels=-2)


def test_labels_must_be_binary():
    with pytest.raises(ValueError, match="label 'colour' takes the values"):
        ml.read_dataset(write("data", CLEAN), labels=-3)
    with pytest.raises(ValueError, match=r"line 7: label 'x' is 1.5"):
        ml.read_dataset("data", labels=["x", "p"])


@pytest.mark.parametrize(
    "doctype", ['[<!ENTITY a "p">]', '[<!ENTITY a SYSTEM "secret">]', 'SYSTEM "secret"']
)
def test_the_xml_reader_expands_and_fetches_nothing(doctype):
    write("secret", "p")
    write("labels.xml", f'<!DOCTYPE labels {doctype}><labels><label name="&a;"/></labels>')
    with pytest.raises(ValueError, match="DOCTYPE"):
        ml.read_dataset(write("data", CLEAN), labels="labels.xml")


@pytest.mark.parametrize("seed", range(20))
def test_random_names_and_values_round_trip(seed):
    rng = np.random.default_rng(seed)
    escapes = {c: "\\" + c for c in "\\'\"%"} | {"\n": "\\n", "\t": "\\t", "\r": "\\r"}
    names = [
        "".join(rng.choice(list("a ,{}?@\u00e9\u8a9e") + list(escapes), 4)) + str(n)
        for n in range(6)
    ]
    quoted = ["'" + "".join(escapes.get(c, c) for c in name) + "'" for name in names]
    X = rng.normal(size=(30, 3)) * 10.0 ** rng.integers(-20, 20, 3) * (rng.random((30, 3)) < 0.6)
    Y = rng.random((30, 3)) < 0.5
    lines = ["@relation r"]
    lines += [f"@attribute {q} {'numeric' if at < 3 else '{0,1}'}" for at, q in enumerate(quoted)]
    lines.append("@data")
    for x, y in zip(X.tolist(), Y.astype(int).tolist(), strict=True):
        entries = ",".join(f"{at} {value!r}" for at, value in enumerate(x + y) if value)
        lines.append(
            "{" + entries + "}" if rng.random() < seed % 3 / 2 else ",".join(map(repr, x + y))
        )
    data = ml.read_dataset(write("data", "\n".join(lines)), labels=-3)
    assert data.labels == tuple(names[3:])
    assert_array_equal(dense(data.X), X)
    assert_array_equal(data.Y, Y)
