"""Learning methods and their fitted models."""
