"""Data files and the model file."""

from .files import FilePath, check_writable, naming, reading, replacing
from .formats import as_dataset, read_file
from .model_file import load_file, save_classifier, save_stock
from .request import Request
from .text import TextRows, parse_text
