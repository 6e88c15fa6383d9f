"""How well any classifier tells the classes apart (ISL section 4.4.2)."""
