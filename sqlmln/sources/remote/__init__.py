"""Counting inside a server, PostgreSQL or Spark, from which only aggregates come back."""
