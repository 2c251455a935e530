"""What users can choose by name. The command line reads this before NumPy is loaded."""

# In the order of LibSVM's -t and -s.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIER_TYPES = SVM_TYPES[:2]

# module:class in `_strategies`.
STRATEGIES = {
    "pairwise": "pairwise:Pairwise",
    "calibrated": "calibrated:Calibrated",
    "binary-relevance": "binary_relevance:BinaryRelevance",
    "one-vs-rest": "one_vs_rest:OneVsRest",
    "tree": "tree:Tree",
}

# module:function in `_data.scaling`.
SCALINGS = {
    "minmax": "affine:fit_minmax",
    "maxabs": "affine:fit_maxabs",
    "standard": "affine:fit_standard",
    "steps": "steps:fit_steps",
    "l2": "l2:fit_l2",
}
