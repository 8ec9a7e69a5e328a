"""Rules, their measures and their significance tests."""
