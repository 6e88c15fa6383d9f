"""Tests of terms and of assumptions, on any fit that offers what they need (ISL chapter 3)."""
