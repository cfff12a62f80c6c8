from fpd.v1 import environment_pb2 as _environment_pb2
from fpd.v1 import ideal_pb2 as _ideal_pb2
from fpd.v1 import matrix_pb2 as _matrix_pb2
from fpd.v1 import session_pb2 as _session_pb2
from fpd.v1 import step_pb2 as _step_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ApplyRequest(_message.Message):
    __slots__ = ["spec"]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: Spec
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ...) -> None: ...

class ApplyResponse(_message.Message):
    __slots__ = ["environment", "environment_changed", "ideal", "ideal_changed"]
    ENVIRONMENT_CHANGED_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_CHANGED_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    environment: _environment_pb2.Environment
    environment_changed: bool
    ideal: _ideal_pb2.Ideal
    ideal_changed: bool
    def __init__(self, environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., ideal: _Optional[_Union[_ideal_pb2.Ideal, _Mapping]] = ..., environment_changed: bool = ..., ideal_changed: bool = ...) -> None: ...

class DesignRequest(_message.Message):
    __slots__ = ["spec"]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: Spec
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ...) -> None: ...

class DesignResponse(_message.Message):
    __slots__ = ["action_std_mean", "action_std_sampled", "cost", "covariance", "gain", "note", "notices", "offset", "options", "poles", "status"]
    ACTION_STD_MEAN_FIELD_NUMBER: _ClassVar[int]
    ACTION_STD_SAMPLED_FIELD_NUMBER: _ClassVar[int]
    COST_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    POLES_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    action_std_mean: _containers.RepeatedScalarFieldContainer[float]
    action_std_sampled: _containers.RepeatedScalarFieldContainer[float]
    cost: float
    covariance: _matrix_pb2.Matrix
    gain: _matrix_pb2.Matrix
    note: str
    notices: _containers.RepeatedScalarFieldContainer[str]
    offset: _containers.RepeatedScalarFieldContainer[float]
    options: _session_pb2.SessionOptions
    poles: _matrix_pb2.Matrix
    status: _step_pb2.Status
    def __init__(self, gain: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., offset: _Optional[_Iterable[float]] = ..., covariance: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., poles: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., cost: _Optional[float] = ..., action_std_sampled: _Optional[_Iterable[float]] = ..., action_std_mean: _Optional[_Iterable[float]] = ..., status: _Optional[_Union[_step_pb2.Status, str]] = ..., note: _Optional[str] = ..., options: _Optional[_Union[_session_pb2.SessionOptions, _Mapping]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ["session", "spec"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    session: str
    spec: Spec
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ..., session: _Optional[str] = ...) -> None: ...

class OpenSessionResponse(_message.Message):
    __slots__ = ["environment", "filter", "latest", "lease", "notices", "resumed", "session"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    LATEST_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    NOTICES_FIELD_NUMBER: _ClassVar[int]
    RESUMED_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    environment: _environment_pb2.Environment
    filter: _matrix_pb2.Matrix
    latest: _step_pb2.Decision
    lease: int
    notices: _containers.RepeatedScalarFieldContainer[str]
    resumed: bool
    session: _session_pb2.Session
    def __init__(self, session: _Optional[_Union[_session_pb2.Session, _Mapping]] = ..., environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., lease: _Optional[int] = ..., resumed: bool = ..., latest: _Optional[_Union[_step_pb2.Decision, _Mapping]] = ..., filter: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., notices: _Optional[_Iterable[str]] = ...) -> None: ...

class ReadSpecRequest(_message.Message):
    __slots__ = ["text"]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class ReadSpecResponse(_message.Message):
    __slots__ = ["spec"]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    spec: Spec
    def __init__(self, spec: _Optional[_Union[Spec, _Mapping]] = ...) -> None: ...

class Spec(_message.Message):
    __slots__ = ["environment", "ideal", "session"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    environment: _environment_pb2.Environment
    ideal: _ideal_pb2.Ideal
    session: _session_pb2.SessionOptions
    def __init__(self, environment: _Optional[_Union[_environment_pb2.Environment, _Mapping]] = ..., ideal: _Optional[_Union[_ideal_pb2.Ideal, _Mapping]] = ..., session: _Optional[_Union[_session_pb2.SessionOptions, _Mapping]] = ...) -> None: ...
