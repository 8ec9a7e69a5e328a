"""Format-independent parsing of numbers, dates, labels and missing values."""
