"""Pages: titled sequences of paragraphs, tables, charts and trees."""
