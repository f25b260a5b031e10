"""The planner: formulas become joins and aggregates."""
