"""Agreement with PyRadiomics and neuroCombat."""
