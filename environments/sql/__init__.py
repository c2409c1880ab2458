"""The database engines behind `Database`."""
