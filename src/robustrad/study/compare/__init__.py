"""A paired comparison of two results."""
