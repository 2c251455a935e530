"""The public functions and `Model`: they check arguments, and call downwards."""
