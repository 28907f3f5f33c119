"""The sections of a model's report."""
