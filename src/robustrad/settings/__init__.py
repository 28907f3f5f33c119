"""Every default and list of choices, as plain dataclasses that Slicer's own Python can read.

Only ``parsing`` and ``parameters`` need more than the standard library.
"""
