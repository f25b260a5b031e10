"""Markov chains and local search, for components too wide for exact inference."""
