"""Statistical relational learning on the database you already have."""
