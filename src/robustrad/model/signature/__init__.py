"""A model of few features, written as a formula in the units of the table."""
