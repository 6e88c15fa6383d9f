"""Hypothesis tests, and control of their errors when there are many (ISL chapter 13)."""
