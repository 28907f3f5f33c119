"""Pages with scans and names, for the user's own eyes. Nothing here goes into a report or an export."""
