"""Files to images, masks, cohorts and tables, and back."""
