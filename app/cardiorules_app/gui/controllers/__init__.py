"""Controllers that run studies and export results as background tasks."""
