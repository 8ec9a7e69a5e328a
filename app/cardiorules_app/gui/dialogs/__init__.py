"""Dialogs that change how a file is read and prepared."""
