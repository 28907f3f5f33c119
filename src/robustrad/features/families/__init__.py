"""The feature families. Each entry of ``settings.catalogue.FAMILIES`` has a file of its name here.

A file's ``compute(sample, wanted)`` returns the family's values in the catalogue's order, and may put NaN for those
that are not in the set ``wanted``. A family of the outline takes ``(mask, spacing, wanted)`` instead.
"""
