"""Array helpers, limits and checked options."""

from .arrays import (
    Array,
    Matrix,
    Sparse,
    ascending,
    column_moments,
    column_ranges,
    csr,
    dense,
    density,
    entry_rows,
    first_twins,
    format_numbers,
    keep_entries,
    narrowed,
    returnable,
    shifted,
    slices,
    squared_norms,
    starts_of,
    stored,
    take_columns,
    used_columns,
    weighted_rows,
)
from .checks import (
    check_choice,
    check_integer,
    check_number,
    check_resources,
    is_missing,
    is_real,
    number_list,
)
from .containers import (
    are_positions,
    as_list,
    by_label,
    column_names,
    has_names,
    most_common,
    plain_values,
)
from .limits import (
    MAX_INDEX,
    MAX_LABEL_NUMBER,
    MAX_LABELS,
    MAX_LINE_LENGTH,
    MAX_TRAINED_PAIRS,
    MAX_VALUE,
    check_label_count,
    warn,
)
from .options import AS_STORED, OWN_COUNT, LabelCounts, Options, checked_threshold
from .pickling import PICKLE_VERSION, check_pickle_version, reduced
