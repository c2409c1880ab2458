"""SQLite files and private copies of them."""
