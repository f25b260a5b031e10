"""Bayes nets, Markov networks and linear chains on one table."""
