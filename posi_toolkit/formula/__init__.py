"""Formulas, as a table's terms. It is slow to load, so nothing imports it until a call has a formula."""
