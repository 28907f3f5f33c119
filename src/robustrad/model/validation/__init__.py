"""The one loop that fits on training patients and tests on the others."""
