"""The `forelook eval` command."""
