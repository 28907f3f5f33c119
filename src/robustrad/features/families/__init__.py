"""The feature families. Each family in ``settings.catalogue`` names a file here, which conventions may share.

A file's ``compute(sample, wanted)`` returns the family's values in the catalogue's order, and may put NaN for those
that are not in the set ``wanted``. A family of the outline takes ``(outline, wanted)`` instead.
"""
