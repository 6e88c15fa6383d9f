"""Judging and interpreting any fit."""
