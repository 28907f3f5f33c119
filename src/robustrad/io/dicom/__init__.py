"""DICOM images, RTSTRUCT and SEG."""
