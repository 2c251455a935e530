"""Holds the method. It takes a matrix and signs, and knows no column, scaling or file of data.

Start with `fit`, which has the method on one screen. Then read `strategies`, `job`, `subproblems`,
`libsvm`, `merger`, `classifier` and `voting`, in that order.
"""
