"""Grids of settings, the run log, and reports."""
