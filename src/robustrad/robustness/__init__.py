"""Perturbed and rotated lesions, and how far their features move."""
