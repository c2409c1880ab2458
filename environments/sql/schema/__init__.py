"""What a model is told about the tables of a database."""
