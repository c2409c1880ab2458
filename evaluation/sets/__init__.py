"""The task loaders under the import paths that the manual of version 0.1 gave."""
