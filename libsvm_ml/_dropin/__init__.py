"""LibSVM's own conventions and objects, for `svmutil` and the command line."""

from .conventions import (
    accuracy_line,
    as_upstream,
    cross_validation_accuracy,
    gives_classes,
    whole_labels,
    whole_sets_accuracy,
)
from .objects import as_parameter, options_of, svm_parameter, svm_problem
from .rows import as_dicts, is_flat, read_problem, read_rows
from .trained_model import TrainedModel, as_trained, classifier_in, save_trained
from .upstream import predict_upstream, train_upstream
