"""Frozen results, and their tables, text and pictures."""
