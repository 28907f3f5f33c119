"""The ways to choose among features."""
