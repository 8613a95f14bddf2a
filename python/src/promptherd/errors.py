"""What the package raises. Each message names the cause and the mend, in the server's words where it gave any."""

from __future__ import annotations


class PromptherdError(Exception):
    """The base of all the others. Each attribute is None unless the server gave it.

    `status` is the HTTP status, and `code` a word for the cause. `field` is the keyword or the parameter that is at
    fault, and `line` the line of the prompts, from 1.
    """

    def __init__(
        self,
        message: str,
        status: int | None = None,
        *,
        code: str | None = None,
        field: str | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.field = field
        self.line = line


class Refused(PromptherdError):
    """The request is wrong, and nothing was changed."""


class NotFound(Refused):
    """There is no such campaign, job, model or file."""


class Conflict(Refused):
    """The request does not fit what is there already."""


class Unavailable(PromptherdError):
    """The server, its storage or the Hub is away, or a person stopped the server."""


class ProgramNotFound(PromptherdError):
    """This needs the `promptherd` program, which is not part of the package."""


class Blocked(PromptherdError):
    """The campaign that was waited for needs a person. It is kept, and goes on once it is mended."""


class WaitTimeout(PromptherdError, TimeoutError):
    """The wait is over, and the campaign goes on."""


def error_type(status: int) -> type[PromptherdError]:
    kinds = {404: NotFound, 409: Conflict, 500: PromptherdError}
    return kinds.get(status, Refused if status < 500 else Unavailable)
