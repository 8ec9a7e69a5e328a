"""Reading and writing of model files and log files."""
