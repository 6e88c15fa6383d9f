"""Results as plain values, and their text, HTML and matplotlib renderers."""
