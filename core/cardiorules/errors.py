"""The exceptions that front ends handle."""


class UserError(ValueError):
    """Something the user can fix. The message says what is wrong, where, and what to do."""


class Cancelled(Exception):
    """Raised by `Progress` after the user has cancelled the task."""
