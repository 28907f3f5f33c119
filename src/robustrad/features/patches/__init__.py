"""Texture measured on an image of patch patterns, and the conventional texture that it is compared with."""
