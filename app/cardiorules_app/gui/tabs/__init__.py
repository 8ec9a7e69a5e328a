"""The tabs of the main window and their panels."""
