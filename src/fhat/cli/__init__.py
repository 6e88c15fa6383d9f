"""The `fhat` command."""
