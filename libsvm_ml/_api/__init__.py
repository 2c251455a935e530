"""The public functions and `Model`: they check arguments, and call downwards."""

from .evaluation import chosen_outcome, evaluate, measure, weighted_truth
from .model import Model, classifier_of, load_model, restore_model
from .reading import as_dataset, read_dataset, read_file, request_for
from .training import Tuning, is_chosen, stage_of, train, train_classifier, tune, tuned
from .validation import OutOfFold, assign_folds, cross_predict, cross_validate
