"""The public functions and `Model`: they check arguments, and call downwards."""

from .evaluation import chosen_outcome, cross_validate, evaluate
from .model import Model, classifier_of, load_model
from .reading import read_dataset, request_for
from .training import train, train_classifier
from .tuning import Tuning, is_chosen, tune, tuned
