"""How columns become the features that LibSVM gets."""
