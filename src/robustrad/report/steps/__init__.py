"""The report's section for each step other than the model."""
