"""Front-end-independent tables, and the builders for each kind of result table."""
