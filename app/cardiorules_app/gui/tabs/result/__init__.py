"""The Result tab."""
