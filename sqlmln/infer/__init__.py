"""The factor graph, and inference on it."""
