"""Splits, metrics, intervals and curves."""
