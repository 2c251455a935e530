"""Whatever users hold becomes one checked `Problem`."""

from .alignment import aligned
from .column_kinds import refuse_row_numbers, sheet_table
from .columns import NUMBER, Column, Sheet, Words, as_words, column_of, distinct_names
from .dataset import Dataset, Origin, features_for, origin_of, restore_dataset
from .encoding import Encoding, from_indexed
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
from .matrices import as_matrix, indexed_rows, to_indexed
from .problem import (
    Problem,
    as_groups,
    as_problem,
    as_weights,
    check_lengths,
    common_unit,
    labels_of,
)
from .scaling import Scaler, fit_scaler, restore_scaler, row_lengths
from .sheet_labels import class_labels, flag_labels, is_binary, tag_labels
from .table import Attribute, Table
