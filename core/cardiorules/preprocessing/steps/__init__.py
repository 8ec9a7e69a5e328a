"""Preprocessing steps that the user applies to a table before mining."""
