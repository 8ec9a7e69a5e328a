"""Column roles, data review, preprocessing steps and schema matching."""
