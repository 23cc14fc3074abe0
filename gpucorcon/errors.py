"""Errors a user can put right. Each message is one line and names the remedy."""


class GpucorconError(Exception):
    """Base of every error that is the caller's to fix."""


class InputError(GpucorconError, ValueError):
    """The data, a file or an option cannot be used as given."""


class BackendError(GpucorconError, RuntimeError):
    """The requested backend, or an optional package, is not usable here."""


class TooLargeError(GpucorconError, MemoryError):
    """The job needs more memory than it is allowed."""
