"""Mulan's measures. docs/measures.md has the conventions.

Importing a module here registers its measures, and reports list them in this order.
"""

# isort: off
from . import of_sets
from . import of_rankings
