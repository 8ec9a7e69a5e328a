"""Confidence intervals, significance tests and maximum-likelihood fitting."""
