"""Whatever users hold becomes one checked `Problem`."""

from .alignment import aligned
from .attributes import Attribute, Table
from .column_kinds import refuse_row_numbers, sheet_table
from .columns import NUMBER, Column, Sheet, Words, as_words, column_of, distinct_names
from .dataset import Dataset, Origin, features_of, origin_of
from .features import Schema, as_matrix, from_indexed, indexed_rows, share_names, to_indexed
from .frames import are_records, frame_sheet, is_frame
from .labels import (
    Label,
    Labels,
    as_indicator,
    as_label,
    distinct_labels,
    from_collections,
    is_collection,
    is_single_label,
    known_part,
    label_lists,
    looks_like_matrix,
    rearranged,
    warn_of_unknown,
    with_unknown,
)
from .problem import Problem, as_problem, check_lengths, labels_of
from .rows import as_groups, as_weights
from .scaling.l2 import row_lengths
from .scaling.scaler import Scaler, fit_scaler
from .sheet_labels import class_labels, flag_labels, is_binary, tag_labels
