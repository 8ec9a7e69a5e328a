"""Presentation of results as text, tables, charts and exported files."""
