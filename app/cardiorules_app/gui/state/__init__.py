"""Observable application state: the dataset, the settings and the results."""
