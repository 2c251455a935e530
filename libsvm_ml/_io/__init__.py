"""Data files and the model file."""

from .files import FilePath, naming, reading, table_suffix
from .model_file import (
    check_range_file,
    is_model_file,
    load_file,
    range_path,
    save_classifier,
    save_stock,
)
from .mulan import read_arff
from .numbers import format_vectors
from .request import DataFile, Request, label_file_beside
from .tables import TABLE_READERS, read_table
from .text import TextRows, parse_text, read_text
from .writing import check_writable, is_same_file, is_standard_output, is_stream, replacing
