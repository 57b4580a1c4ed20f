"""The one exception that jaxtag raises for a cause the user can fix."""


class JaxtagError(ValueError):
    """Bad input, a damaged file or a failed run. The message is one line and names the cause."""
