"""The study file, its steps, the case cache, workers and progress."""
