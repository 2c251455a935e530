"""Files and frames become columns, and an encoding makes those a matrix."""
