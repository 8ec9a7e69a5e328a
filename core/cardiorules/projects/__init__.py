"""Projects: saving finished studies, and restoring them with their data and settings."""
