"""One call to one model: sending it, retrying it and reading its reply."""
