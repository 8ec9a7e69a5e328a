"""The support vector machine tuned by particle swarm."""
