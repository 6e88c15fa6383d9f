"""Runs the manual's pages, and builds its site."""
