"""Immutable data structures: columns, datasets, outcomes and cohorts."""
