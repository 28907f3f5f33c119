"""What runs in the worker process, which has the private packages but no scene and no Qt."""
