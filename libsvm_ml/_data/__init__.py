"""Whatever users hold becomes one checked `Problem`."""

from .alignment import aligned
from .columns import (
    NUMBER,
    Others,
    Sheet,
    Words,
    as_words,
    blanks_in,
    column_of,
    distinct_names,
    frame_sheet,
    is_frame,
)
from .dataset import (
    Dataset,
    Origin,
    are_records,
    are_texts,
    dataset_facts,
    features_for,
    origin_of,
    restore_dataset,
)
from .description import aligned_text, as_prose, encoding_facts, kinds_line
from .encoding import Encoding, from_indexed
from .kinds import (
    Refusal,
    check_named,
    check_refusals,
    decided_table,
    declared_kinds,
    name_list,
    table_like,
)
from .label_columns import class_labels, flag_labels, flag_rows, flags_in, tag_labels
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
    refuse_measurement,
    warn_of_senseless,
    warn_of_unknown,
    with_unknown,
)
from .matrices import as_matrix, indexed_rows, to_indexed
from .problem import (
    Problem,
    as_groups,
    as_problem,
    as_weights,
    by_index,
    check_lengths,
    common_unit,
    copies_in,
    labels_of,
)
from .scaling import Scaler, fit_scaler, restore_scaler, row_lengths
from .table import AnyAttribute, Attribute, Table, restore_attribute
from .tags import tag_rows
