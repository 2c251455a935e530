"""Feature scaling, fitted on training rows."""
