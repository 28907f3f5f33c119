"""Workers, the cache and progress."""
