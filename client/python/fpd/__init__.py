"""The client of fpd, a decision service for Fully Probabilistic Design.

    with fpd.connect("localhost:50051") as client, client.session("helicopter.yaml") as session:
        decision = session.step(state)
"""

from fpd.client import Client, connect, local
from fpd.errors import (Aborted, DataLoss, Error, FailedPrecondition, InvalidArgument, NotFound,
                        PermissionDenied, StepRefused, Unauthenticated, Unavailable)
from fpd.gym import Gym
from fpd.log import Log
from fpd.record import Array, Record
from fpd.server import Server
from fpd.session import Batch, Decisions, Session
from fpd.spec import Spec, state_space
from fpd.v1.records import Decision, Environment, Ideal

__version__ = "0.1.0"
__all__ = [
    "Aborted", "Array", "Batch", "Client", "DataLoss", "Decision", "Decisions", "Environment",
    "Error", "FailedPrecondition", "Gym", "Ideal", "InvalidArgument", "Log", "NotFound",
    "PermissionDenied", "Record", "Server", "Session", "Spec", "StepRefused", "Unauthenticated",
    "Unavailable", "connect", "local", "state_space",
]
