"""Data files and the model file."""

from .files import FilePath, naming, reading, table_suffix
from .formats import as_dataset, read_file
from .label_file import label_file_beside
from .model_file import check_range_file, load_file, range_path, save_classifier, save_stock
from .numbers import format_vectors
from .request import Request
from .text import TextRows, parse_text
from .writing import check_writable, is_same_file, is_standard_output, replacing
