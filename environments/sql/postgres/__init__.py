"""A Postgres server."""
