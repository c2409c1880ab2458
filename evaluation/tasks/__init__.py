"""An app's own tasks, read from the files that people keep them in."""
