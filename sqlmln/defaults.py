"""Settings that the Python API and the commands share."""

PRIOR_SD = 2.0
"""The standard deviation of each weight's prior. docs/weights.md has the held-out results behind it."""
