"""The method runs without the table layer's libraries. import-linter checks the layers."""

from support import run_python


def test_training_on_arrays_imports_neither_arrow_nor_scikit_learn():
    code = """
import sys, numpy as np, libsvm_ml as ml
ml.train(np.eye(4), np.eye(4)[:, :3]).predict(np.eye(4))
print({"pyarrow", "sklearn", "pandas"} & set(sys.modules))
"""
    assert run_python(code) == "set()\n"
