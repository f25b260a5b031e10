"""Ground networks, from SQL."""
