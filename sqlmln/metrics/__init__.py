"""Scores of predictions, and folds."""
