"""The Qt graphical interface."""
