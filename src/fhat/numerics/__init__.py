"""Algorithms on plain arrays. Nothing here knows of tables, names or printing."""
