"""Saved models. The manual page on saved models describes the format."""
