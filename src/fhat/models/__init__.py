"""A folder per family of methods, and a file per method."""
