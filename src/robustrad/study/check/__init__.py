"""What would fail or mislead, before the long run."""
