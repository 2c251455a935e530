"""The public functions and `Model`: they check arguments, and call downwards."""

from .evaluation import chosen_outcome, evaluate, measure, weighted_truth
from .model import Model, classifier_of, load_model
from .reading import read_dataset, request_for
from .training import train, train_classifier
from .tuning import Tuning, goal_of, is_chosen, stage_of, tune, tuned, tuned_by_keywords
from .validation import assign_folds, cross_predict, cross_validate
