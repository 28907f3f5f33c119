"""Feature tables: which columns are features, and how rows become cases."""
