"""Failures that a user can fix. The command line prints each as one line, with no traceback."""


class SentibankError(Exception):
    """The run failed; the message names the cause and the fix."""

    exit_code = 1


class UsageError(SentibankError):
    """The call was wrong, or a file that the user wrote can't be read."""

    exit_code = 2
