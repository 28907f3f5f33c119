"""Scans and masks, from files to arrays on one grid."""
