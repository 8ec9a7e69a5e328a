"""The descriptive forest."""
