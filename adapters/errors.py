"""Each error's type says who must act. No error's text holds a secret."""


class Misconfigured(Exception):
    """The operator: one line that names the variable and the cure."""


class NotStored(Exception):
    """The platform, by sending again; or, where it never does, the user, who is shown this text."""


class PassingError(Exception):
    """A retry. The call may have taken effect, unless the platform gave a `retry_after`."""

    def __init__(self, reason: str, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.retry_after = retry_after


class PermanentError(Exception):
    """No one: the platform will never accept this message."""
