"""Decision trees: one tree type and one growth loop."""
