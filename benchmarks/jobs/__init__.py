"""A module per family, each with a list of `JOBS`."""
