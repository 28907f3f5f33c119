"""What a validation shows."""
