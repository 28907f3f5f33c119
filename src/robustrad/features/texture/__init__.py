"""The five texture matrices, and the features that are read from them."""
