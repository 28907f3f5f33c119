"""A finished model applied to new cases."""
