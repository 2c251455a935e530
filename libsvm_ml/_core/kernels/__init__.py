"""Supplies LibSVM with its kernel values.

Read `functions` and `products` first. `tables` serves whole subproblems, and `blocks` large ones,
with `steps` for each block.
"""
