"""Holds the tools that every layer uses. They know nothing of SVMs."""
