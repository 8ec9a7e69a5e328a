"""Export of a model as one HTML file that computes a patient's risk offline."""
