"""The errors that echomote raises on purpose. Each message names the place, the cause and the cure."""


class EchomoteError(Exception):
    """Base of every deliberate error."""


class InputError(EchomoteError, ValueError):
    """Data, a model file or a setting that cannot be used."""


class BudgetError(EchomoteError, ValueError):
    """No model fits the flash, RAM or time that was allowed."""


class ToolError(EchomoteError, RuntimeError):
    """A compiler, simulator or optional package is missing, or failed."""


class EchomoteWarning(UserWarning):
    """The job was done, but the user should know something about it."""
