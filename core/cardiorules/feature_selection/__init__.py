"""Attribute selection."""
