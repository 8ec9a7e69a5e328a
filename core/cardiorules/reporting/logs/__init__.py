"""Plain-text logs, each ending in a record from which its study can be replayed."""
