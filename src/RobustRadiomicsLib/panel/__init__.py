"""The parts from which each module declares its panel."""
