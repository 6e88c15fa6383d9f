"""The first look at a table, before any model (ISL section 2.3)."""
