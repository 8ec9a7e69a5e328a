"""Study configuration, execution and results."""
