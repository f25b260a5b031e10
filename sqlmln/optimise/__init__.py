"""Optimisers and the prior, for any model."""
