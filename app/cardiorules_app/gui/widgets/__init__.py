"""Reusable widgets that are independent of any method or page."""
