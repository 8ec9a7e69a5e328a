"""Regression models with a table of coefficients."""
