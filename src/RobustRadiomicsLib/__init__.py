"""What the three Slicer modules share. Apart from ``worker``, it needs only the packages that Slicer bundles."""
