"""The CardioRules window and command line."""
