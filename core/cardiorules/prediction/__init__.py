"""Applying a fitted pipeline to patients, and explaining a prediction."""
