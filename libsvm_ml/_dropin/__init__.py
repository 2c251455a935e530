"""Provides LibSVM's own conventions and objects, for `svmutil` and the command line."""
