"""The method. A matrix and signs go in, and it knows no column, scaling or file of data.

Its files tell the method in the order of their names, and `algorithm.fit` has it on one screen.
"""
