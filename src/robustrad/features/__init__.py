"""Preprocessing, filters and feature families."""
