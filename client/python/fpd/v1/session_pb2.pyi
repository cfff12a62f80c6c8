from fpd.v1 import ideal_pb2 as _ideal_pb2
from fpd.v1 import step_pb2 as _step_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

ACTION_MEAN: Action
ACTION_SAMPLE: Action
ACTION_UNSPECIFIED: Action
DESCRIPTOR: _descriptor.FileDescriptor
DURABILITY_DEFERRED: Durability
DURABILITY_SYNCED: Durability
DURABILITY_UNSPECIFIED: Durability
STRATEGY_ADAPTIVE: Strategy
STRATEGY_APPROXIMATE: Strategy
STRATEGY_EXACT: Strategy
STRATEGY_LAZY: Strategy
STRATEGY_REPLAY: Strategy
STRATEGY_UNSPECIFIED: Strategy

class CloseSessionRequest(_message.Message):
    __slots__ = ["environment", "session"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    environment: str
    session: str
    def __init__(self, environment: _Optional[str] = ..., session: _Optional[str] = ...) -> None: ...

class CloseSessionResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetSessionRequest(_message.Message):
    __slots__ = ["environment", "session"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    environment: str
    session: str
    def __init__(self, environment: _Optional[str] = ..., session: _Optional[str] = ...) -> None: ...

class GetSessionResponse(_message.Message):
    __slots__ = ["latest", "session", "trace"]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    latest: _step_pb2.Decision
    session: Session
    trace: _containers.RepeatedCompositeFieldContainer[RuleSample]
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ..., latest: _Optional[_Union[_step_pb2.Decision, _Mapping]] = ..., trace: _Optional[_Iterable[_Union[RuleSample, _Mapping]]] = ...) -> None: ...

class ListSessionsRequest(_message.Message):
    __slots__ = ["environment", "page_token"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    environment: str
    page_token: str
    def __init__(self, environment: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSessionsResponse(_message.Message):
    __slots__ = ["next_page_token", "sessions"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SESSIONS_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    sessions: _containers.RepeatedCompositeFieldContainer[Session]
    def __init__(self, sessions: _Optional[_Iterable[_Union[Session, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class RuleSample(_message.Message):
    __slots__ = ["action_std", "gain_size", "step"]
    ACTION_STD_FIELD_NUMBER: _ClassVar[int]
    GAIN_SIZE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    action_std: _containers.RepeatedScalarFieldContainer[float]
    gain_size: float
    step: int
    def __init__(self, step: _Optional[int] = ..., gain_size: _Optional[float] = ..., action_std: _Optional[_Iterable[float]] = ...) -> None: ...

class Session(_message.Message):
    __slots__ = ["closed", "created", "environment", "ideal", "name", "next_step", "options", "owner", "pinned"]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEXT_STEP_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OWNER_FIELD_NUMBER: _ClassVar[int]
    PINNED_FIELD_NUMBER: _ClassVar[int]
    closed: bool
    created: float
    environment: str
    ideal: _ideal_pb2.IdealRef
    name: str
    next_step: int
    options: SessionOptions
    owner: str
    pinned: bool
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., options: _Optional[_Union[SessionOptions, _Mapping]] = ..., ideal: _Optional[_Union[_ideal_pb2.IdealRef, _Mapping]] = ..., pinned: bool = ..., owner: _Optional[str] = ..., created: _Optional[float] = ..., closed: bool = ..., next_step: _Optional[int] = ...) -> None: ...

class SessionOptions(_message.Message):
    __slots__ = ["action", "durability", "forgetting", "horizon", "lags", "offset_free", "own_history", "scratch", "seed", "sources", "strategy"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    DURABILITY_FIELD_NUMBER: _ClassVar[int]
    FORGETTING_FIELD_NUMBER: _ClassVar[int]
    HORIZON_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FREE_FIELD_NUMBER: _ClassVar[int]
    OWN_HISTORY_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    STRATEGY_FIELD_NUMBER: _ClassVar[int]
    action: Action
    durability: Durability
    forgetting: float
    horizon: int
    lags: int
    offset_free: bool
    own_history: bool
    scratch: bool
    seed: int
    sources: _containers.RepeatedScalarFieldContainer[str]
    strategy: Strategy
    def __init__(self, strategy: _Optional[_Union[Strategy, str]] = ..., action: _Optional[_Union[Action, str]] = ..., seed: _Optional[int] = ..., horizon: _Optional[int] = ..., lags: _Optional[int] = ..., offset_free: bool = ..., durability: _Optional[_Union[Durability, str]] = ..., forgetting: _Optional[float] = ..., sources: _Optional[_Iterable[str]] = ..., own_history: bool = ..., scratch: bool = ...) -> None: ...

class SwitchIdealRequest(_message.Message):
    __slots__ = ["environment", "ideal", "session"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    environment: str
    ideal: _ideal_pb2.IdealRef
    session: str
    def __init__(self, environment: _Optional[str] = ..., session: _Optional[str] = ..., ideal: _Optional[_Union[_ideal_pb2.IdealRef, _Mapping]] = ...) -> None: ...

class SwitchIdealResponse(_message.Message):
    __slots__ = ["session"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    session: Session
    def __init__(self, session: _Optional[_Union[Session, _Mapping]] = ...) -> None: ...

class Strategy(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Action(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Durability(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
