"""The base class of the errors that are reported to users without a traceback."""


class PromptingError(Exception):
    """Invalid input or configuration. The message names the cause and the location."""
