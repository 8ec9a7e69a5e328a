"""Charts, color palettes and tree diagrams."""
