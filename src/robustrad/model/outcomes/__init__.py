"""What a model predicts, and how its predictions are judged."""
