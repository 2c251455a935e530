"""LibSVM's own conventions and objects, for `svmutil` and the command line."""

from .conventions import (
    accuracy_line,
    as_upstream,
    gives_classes,
    print_cross_validation,
    whole_labels,
)
from .objects import (
    as_dicts,
    as_parameter,
    flags_of,
    is_flat,
    keywords_of,
    parameter_of,
    read_problem,
    read_rows,
    svm_parameter,
    svm_problem,
)
from .trained_model import (
    TrainedModel,
    as_trained,
    classifier_in,
    restore_trained_model,
    save_trained,
)
from .upstream import predict_upstream, train_upstream
