"""Lists what users can choose by name. The command line reads this before NumPy is loaded."""

from __future__ import annotations

SCALINGS = ("minmax", "maxabs", "standard", "steps", "l2", "robust", "ramps", "blend")


# What a user can declare a column to be.
COLUMN_KINDS = {
    "categorical": "a column of categories, whatever it looks like",
    "numeric": "a column of numbers, in which any other cell is a gap",
    "text": "a column of free text",
    "multivalued": "a column with several categories in a cell, spelled as tags are",
}

# In the order of LibSVM's -t and -s.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIER_TYPES = SVM_TYPES[:2]

LOSSES = ("hinge", "squared_hinge")
STRATEGIES = ("pairwise", "calibrated", "binary-relevance", "one-vs-rest", "tree")
