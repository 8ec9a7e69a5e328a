"""Formatting of numbers and rules, and the sentences that describe a result."""
