"""Exception classes, by gRPC status code. Each message names the field and the cause."""

from collections.abc import Sequence

import grpc

from fpd.v1.records import Decision

STATUS_CODE_NAMES: dict[int, str] = {code.value[0]: code.name for code in grpc.StatusCode}


class Error(Exception):
    """The base class of fpd's exceptions. `code` is the gRPC status code, such as "NOT_FOUND"."""

    code = "UNKNOWN"


class InvalidArgument(Error, ValueError):
    """An argument is malformed or exceeds a limit."""

    code = "INVALID_ARGUMENT"


class NotFound(Error, LookupError):
    """The named resource does not exist."""

    code = "NOT_FOUND"


class FailedPrecondition(Error):
    """The request is valid, but not for the current environment, session or history."""

    code = "FAILED_PRECONDITION"


class Aborted(Error):
    """Another client took over the session, or published a version first."""

    code = "ABORTED"


class Unauthenticated(Error):
    """The token is missing, unknown or revoked."""

    code = "UNAUTHENTICATED"


class PermissionDenied(Error):
    """The token's role or scope does not allow the request."""

    code = "PERMISSION_DENIED"


class Unavailable(Error, ConnectionError):
    """The server is unreachable, or temporarily cannot write to its database."""

    code = "UNAVAILABLE"


class DataLoss(Error):
    """Steps that the plant has acted on will never be stored."""

    code = "DATA_LOSS"


class StepRefused(Error):
    """The server rejected a step. It is not used for learning, and the next starts a new episode.

    `decisions` holds the decision for each step of the call, and `decision` is the first rejected
    one. `decision.action` is still safe to apply.
    """

    decision: Decision
    decisions: Sequence[Decision]


def make_error(code: str, message: str) -> Error:
    """Returns an instance of the subclass for the gRPC status `code`, or of Error if none."""
    error_type = next((subclass for subclass in Error.__subclasses__()
                       if subclass.code == code and subclass is not StepRefused), Error)
    error = error_type(message)
    error.code = code
    return error
