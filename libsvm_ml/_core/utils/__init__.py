"""What the method needs, but what is no part of it."""
