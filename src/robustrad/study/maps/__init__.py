"""Feature maps of a case: making them, keeping them, and adding up a model's."""
