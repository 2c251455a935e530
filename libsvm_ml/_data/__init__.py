"""Whatever users hold becomes one checked `Problem`."""

from .attributes import Attribute, Table
from .dataset import Dataset, Origin, features_of, origin_of
from .features import Schema, as_matrix, from_indexed, indexed_rows, share_names, to_indexed
from .labels import (
    Label,
    Labels,
    as_indicator,
    as_label,
    distinct_labels,
    from_collections,
    is_collection,
    is_single_label,
    label_lists,
    looks_like_matrix,
    rearranged,
)
from .problem import Problem, as_problem, check_lengths, labels_of
from .scaling.scaler import Scaler, fit_scaler
