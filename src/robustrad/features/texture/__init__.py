"""The counting and the formulas that several texture families share."""
