from fpd.v1 import matrix_pb2 as _matrix_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
MODE_AUTO: Mode
MODE_MANUAL: Mode
MODE_UNSPECIFIED: Mode
STATUS_ACKNOWLEDGED: Status
STATUS_HANDOVER: Status
STATUS_HELD_BACK: Status
STATUS_LOCAL: Status
STATUS_MANUAL: Status
STATUS_NO_SIMILAR_STATE: Status
STATUS_OK: Status
STATUS_REFUSED: Status
STATUS_SAFE_ACTION: Status
STATUS_SENSOR_FAULT: Status
STATUS_SHORT_HORIZON: Status
STATUS_UNEXPECTED: Status
STATUS_UNEXPLORED: Status
STATUS_UNREACHABLE: Status
STATUS_UNSPECIFIED: Status
STATUS_UNSTABLE: Status

class Decision(_message.Message):
    __slots__ = ["action", "covariance", "error", "error_code", "gain", "grounds", "ideal_version", "mean", "note", "offset", "probabilities", "revision", "rule_state", "rule_state_layout", "status", "step", "synced_through"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    ERROR_CODE_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    GAIN_FIELD_NUMBER: _ClassVar[int]
    GROUNDS_FIELD_NUMBER: _ClassVar[int]
    IDEAL_VERSION_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    PROBABILITIES_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    RULE_STATE_FIELD_NUMBER: _ClassVar[int]
    RULE_STATE_LAYOUT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    SYNCED_THROUGH_FIELD_NUMBER: _ClassVar[int]
    action: _containers.RepeatedScalarFieldContainer[float]
    covariance: _matrix_pb2.Matrix
    error: str
    error_code: int
    gain: _matrix_pb2.Matrix
    grounds: Grounds
    ideal_version: int
    mean: _containers.RepeatedScalarFieldContainer[float]
    note: str
    offset: _containers.RepeatedScalarFieldContainer[float]
    probabilities: _containers.RepeatedScalarFieldContainer[float]
    revision: int
    rule_state: _containers.RepeatedScalarFieldContainer[float]
    rule_state_layout: RuleStateLayout
    status: Status
    step: int
    synced_through: int
    def __init__(self, step: _Optional[int] = ..., action: _Optional[_Iterable[float]] = ..., mean: _Optional[_Iterable[float]] = ..., gain: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., offset: _Optional[_Iterable[float]] = ..., covariance: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., rule_state: _Optional[_Iterable[float]] = ..., probabilities: _Optional[_Iterable[float]] = ..., status: _Optional[_Union[Status, str]] = ..., note: _Optional[str] = ..., error: _Optional[str] = ..., error_code: _Optional[int] = ..., ideal_version: _Optional[int] = ..., revision: _Optional[int] = ..., synced_through: _Optional[int] = ..., grounds: _Optional[_Union[Grounds, _Mapping]] = ..., rule_state_layout: _Optional[_Union[RuleStateLayout, _Mapping]] = ...) -> None: ...

class Figure(_message.Message):
    __slots__ = ["name", "value"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...

class Grounds(_message.Message):
    __slots__ = ["farthest", "figures", "nearest", "neighbours"]
    FARTHEST_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    NEAREST_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    farthest: float
    figures: _containers.RepeatedCompositeFieldContainer[Figure]
    nearest: float
    neighbours: int
    def __init__(self, figures: _Optional[_Iterable[_Union[Figure, _Mapping]]] = ..., neighbours: _Optional[int] = ..., nearest: _Optional[float] = ..., farthest: _Optional[float] = ...) -> None: ...

class RuleStateLayout(_message.Message):
    __slots__ = ["action_lag_count", "disturbance_lag_count", "estimated_state_count", "state_lag_count"]
    ACTION_LAG_COUNT_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCE_LAG_COUNT_FIELD_NUMBER: _ClassVar[int]
    ESTIMATED_STATE_COUNT_FIELD_NUMBER: _ClassVar[int]
    STATE_LAG_COUNT_FIELD_NUMBER: _ClassVar[int]
    action_lag_count: int
    disturbance_lag_count: int
    estimated_state_count: int
    state_lag_count: int
    def __init__(self, estimated_state_count: _Optional[int] = ..., state_lag_count: _Optional[int] = ..., action_lag_count: _Optional[int] = ..., disturbance_lag_count: _Optional[int] = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ["applied", "disturbances", "learn", "lease", "local", "missing", "missing_disturbances", "mode", "new_episode", "preview", "sent", "session", "setpoint", "state", "step", "time"]
    APPLIED_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    LEARN_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    MISSING_DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    NEW_EPISODE_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    SENT_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    SETPOINT_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    applied: _containers.RepeatedScalarFieldContainer[float]
    disturbances: _containers.RepeatedScalarFieldContainer[float]
    learn: bool
    lease: int
    local: bool
    missing: _containers.RepeatedScalarFieldContainer[int]
    missing_disturbances: _containers.RepeatedScalarFieldContainer[int]
    mode: Mode
    new_episode: bool
    preview: _matrix_pb2.Matrix
    sent: float
    session: str
    setpoint: _containers.RepeatedScalarFieldContainer[float]
    state: _containers.RepeatedScalarFieldContainer[float]
    step: int
    time: float
    def __init__(self, session: _Optional[str] = ..., step: _Optional[int] = ..., state: _Optional[_Iterable[float]] = ..., missing: _Optional[_Iterable[int]] = ..., disturbances: _Optional[_Iterable[float]] = ..., missing_disturbances: _Optional[_Iterable[int]] = ..., applied: _Optional[_Iterable[float]] = ..., new_episode: bool = ..., setpoint: _Optional[_Iterable[float]] = ..., preview: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., mode: _Optional[_Union[Mode, str]] = ..., learn: bool = ..., time: _Optional[float] = ..., sent: _Optional[float] = ..., local: bool = ..., lease: _Optional[int] = ...) -> None: ...

class StepRequest(_message.Message):
    __slots__ = ["environment", "steps"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    environment: str
    steps: _containers.RepeatedCompositeFieldContainer[Step]
    def __init__(self, environment: _Optional[str] = ..., steps: _Optional[_Iterable[_Union[Step, _Mapping]]] = ...) -> None: ...

class StepResponse(_message.Message):
    __slots__ = ["decisions"]
    DECISIONS_FIELD_NUMBER: _ClassVar[int]
    decisions: _containers.RepeatedCompositeFieldContainer[Decision]
    def __init__(self, decisions: _Optional[_Iterable[_Union[Decision, _Mapping]]] = ...) -> None: ...

class Mode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Status(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
