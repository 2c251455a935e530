"""The toolbox that every layer uses. It knows nothing of SVMs."""
