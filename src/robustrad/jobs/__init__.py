"""What runs in a worker. Nothing here loads pandas, so that workers start quickly."""
