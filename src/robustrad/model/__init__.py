"""Selectors, resamplers, classifiers and their validation."""
