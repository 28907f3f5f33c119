"""The models, and how each is fitted."""
