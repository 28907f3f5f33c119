"""The names that feature tables give to the changed copies of a case."""

ORIGINAL = "original"
SMALL = ("erosion", "dilation", "contour", "noise", "shift")
TRANSLATIONS = ("translation+x", "translation-x", "translation+y", "translation-y")
AUGMENTATIONS = ("erosion-large", "dilation-large", "contour-large")
