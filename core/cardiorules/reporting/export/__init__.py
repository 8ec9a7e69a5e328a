"""Rendering of results as HTML, PDF, Excel, CSV, JSON and plain text."""
