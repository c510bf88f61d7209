"""Why a config, or a whole search, came to nothing."""


class Rejected(Exception):
    """A config's result, as a runner reports it: `wrong`, `inapplicable` or `failed`."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason


class Untunable(Exception):
    """The search cannot run, through no fault of any config."""


class Inconclusive(Exception):
    """The call's values, such as all zeros, cannot tell a right config from a wrong one."""
