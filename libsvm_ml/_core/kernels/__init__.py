"""Where LibSVM gets its kernel values.

Read `functions` and `products` first. `tables` serves whole subproblems, and `blocks` large ones.
"""
