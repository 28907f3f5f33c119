"""The image types: what is derived from a scan before its features are measured."""
