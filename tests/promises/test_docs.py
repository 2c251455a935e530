"""The manual's examples run, page by page, beside the data files that they name."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from support import CASES, ROOT, need_a_cluster, read_text, run, run_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DATA = (
    "mulan/emotions/emotions*",
    "libsvm/yeast_*.svm",
    "uci/glass.svm",
    "meka/Music.arff",
    "mulan/medical/medical*",
)


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tickets")
    run(sys.executable, ROOT / "scripts/example.py", cwd=folder)
    return folder


def examples(page, language):
    return "\n".join(re.findall(rf"(?ms)^```{language}\n(.*?)^```", read_text(page)))


@pytest.mark.parametrize(
    ("page", "language"),
    [(page, each) for page in PAGES for each in ("python", "sh") if examples(page, each)],
    ids=lambda value: getattr(value, "name", value),
)
def test_examples(page, language, public, tickets, monkeypatch, request):
    if language == "sh" and sys.platform == "win32":
        pytest.skip("Windows has no POSIX shell")
    if "Client(" in examples(page, language):
        need_a_cluster()
    if re.search("svm-(train|predict|scale)", examples(page, language)):
        request.getfixturevalue("stock_tools")
    for path in (path for pattern in DATA for path in public.glob(f"data/{pattern}")):
        shutil.copy(path, path.name)
    for path in tickets.iterdir():
        shutil.copy(path, path.name)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    if language == "python":
        run_python(examples(page, language))
    else:
        run("bash", "-euo", "pipefail", "-c", examples(page, language))


def test_no_example_escapes():
    """`bash` marks the set-up commands, which the CI script runs itself."""
    ci = read_text(ROOT / ".ci/run")
    for page in PAGES:
        fences = re.findall(r"(?m)^ *```(.*)", read_text(page))
        assert set(fences[::2]) <= {"python", "sh", "bash", "text"}
        for line in examples(page, "bash").splitlines():
            assert line.partition("#")[0].strip() in ci


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read_text(page)):
        headings = re.findall(r"(?m)^#+ (.*)", read_text(page.parent / file if file else page))
        assert not anchor or anchor in [re.sub(r"\W+", "-", each.lower()) for each in headings]


def test_the_readmes_examples_run_after_the_demo_alone(monkeypatch):
    run(sys.executable, ROOT / "scripts/example.py")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    printed = "".join(run(*line.split()) for line in examples(PAGES[0], "sh").splitlines())
    for shown in examples(PAGES[0], "text").split("...\n"):
        assert shown in printed
    assert read_text("predictions.csv").startswith("id,predicted,billing,bug,urgent\nT2000")


def test_the_demo():
    generated = run(sys.executable, ROOT / "scripts/example.py")
    assert float(re.search(r"micro_f1 +(\S+)", generated)[1]) > 0.9
    given = run(
        sys.executable, ROOT / "scripts/example.py", CASES / "folds.svm", CASES / "folds.svm"
    )
    assert "12 rows" in given
