"""The rules of the package's layout that import-linter cannot express."""

import ast
from importlib.util import resolve_name

import pytest
from support import ROOT, read_text

PACKAGE = ROOT / "libsvm_ml"
MODULES = sorted(PACKAGE.rglob("*.py"))


@pytest.mark.parametrize("path", MODULES, ids=lambda path: str(path.relative_to(PACKAGE)))
def test_another_part_is_reached_through_its_init_and_its_public_names(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    own_part = path.relative_to(PACKAGE).parts[0]
    for node in ast.walk(ast.parse(read_text(path))):
        if isinstance(node, ast.ImportFrom) and node.level and node.module:
            _, part, *inside = resolve_name("." * node.level + node.module, package).split(".")
            assert part == own_part or not inside
            assert not any(alias.name.startswith("_") for alias in node.names)
