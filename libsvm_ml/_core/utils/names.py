"""What users can choose by name. The command line reads this before NumPy is loaded."""

from __future__ import annotations

# In the order of LibSVM's -t and -s.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIER_TYPES = SVM_TYPES[:2]

STRATEGIES = ("pairwise", "calibrated", "binary-relevance", "one-vs-rest", "tree")
