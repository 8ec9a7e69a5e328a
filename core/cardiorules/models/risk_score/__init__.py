"""The integer risk score."""
