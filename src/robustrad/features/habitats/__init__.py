"""Habitats: sub-regions of lesions whose voxels are alike, shared by a cohort."""
