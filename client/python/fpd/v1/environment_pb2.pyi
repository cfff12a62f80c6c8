from fpd.v1 import matrix_pb2 as _matrix_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DeleteEnvironmentRequest(_message.Message):
    __slots__ = ["environment", "force"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    FORCE_FIELD_NUMBER: _ClassVar[int]
    environment: str
    force: bool
    def __init__(self, environment: _Optional[str] = ..., force: bool = ...) -> None: ...

class DeleteEnvironmentResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Environment(_message.Message):
    __slots__ = ["action_choices", "action_max", "action_max_change", "action_min", "actions", "description", "disturbances", "frozen_after", "model", "name", "require_applied", "revision", "ride_through", "safe_action", "sample_time", "state_max", "state_min", "states"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ACTION_CHOICES_FIELD_NUMBER: _ClassVar[int]
    ACTION_MAX_CHANGE_FIELD_NUMBER: _ClassVar[int]
    ACTION_MAX_FIELD_NUMBER: _ClassVar[int]
    ACTION_MIN_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    FROZEN_AFTER_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REQUIRE_APPLIED_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    RIDE_THROUGH_FIELD_NUMBER: _ClassVar[int]
    SAFE_ACTION_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_TIME_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STATE_MAX_FIELD_NUMBER: _ClassVar[int]
    STATE_MIN_FIELD_NUMBER: _ClassVar[int]
    action_choices: _matrix_pb2.Matrix
    action_max: _containers.RepeatedScalarFieldContainer[float]
    action_max_change: _containers.RepeatedScalarFieldContainer[float]
    action_min: _containers.RepeatedScalarFieldContainer[float]
    actions: _containers.RepeatedScalarFieldContainer[str]
    description: str
    disturbances: _containers.RepeatedScalarFieldContainer[str]
    frozen_after: int
    model: Model
    name: str
    require_applied: bool
    revision: int
    ride_through: int
    safe_action: _containers.RepeatedScalarFieldContainer[float]
    sample_time: float
    state_max: _containers.RepeatedScalarFieldContainer[float]
    state_min: _containers.RepeatedScalarFieldContainer[float]
    states: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., description: _Optional[str] = ..., states: _Optional[_Iterable[str]] = ..., actions: _Optional[_Iterable[str]] = ..., disturbances: _Optional[_Iterable[str]] = ..., sample_time: _Optional[float] = ..., model: _Optional[_Union[Model, _Mapping]] = ..., action_min: _Optional[_Iterable[float]] = ..., action_max: _Optional[_Iterable[float]] = ..., action_max_change: _Optional[_Iterable[float]] = ..., action_choices: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., state_min: _Optional[_Iterable[float]] = ..., state_max: _Optional[_Iterable[float]] = ..., safe_action: _Optional[_Iterable[float]] = ..., ride_through: _Optional[int] = ..., require_applied: bool = ..., frozen_after: _Optional[int] = ..., revision: _Optional[int] = ...) -> None: ...

class GetEnvironmentRequest(_message.Message):
    __slots__ = ["environment"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    environment: str
    def __init__(self, environment: _Optional[str] = ...) -> None: ...

class GetEnvironmentResponse(_message.Message):
    __slots__ = ["environment", "steps"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    environment: Environment
    steps: int
    def __init__(self, environment: _Optional[_Union[Environment, _Mapping]] = ..., steps: _Optional[int] = ...) -> None: ...

class ListEnvironmentsRequest(_message.Message):
    __slots__ = ["page_token"]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    page_token: str
    def __init__(self, page_token: _Optional[str] = ...) -> None: ...

class ListEnvironmentsResponse(_message.Message):
    __slots__ = ["environments", "next_page_token"]
    ENVIRONMENTS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    environments: _containers.RepeatedCompositeFieldContainer[Environment]
    next_page_token: str
    def __init__(self, environments: _Optional[_Iterable[_Union[Environment, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class Model(_message.Message):
    __slots__ = ["a", "b", "c", "constant", "continuous", "delay", "e", "measurement_noise", "noise"]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    CONTINUOUS_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    DELAY_FIELD_NUMBER: _ClassVar[int]
    E_FIELD_NUMBER: _ClassVar[int]
    MEASUREMENT_NOISE_FIELD_NUMBER: _ClassVar[int]
    NOISE_FIELD_NUMBER: _ClassVar[int]
    a: _matrix_pb2.Matrix
    b: _matrix_pb2.Matrix
    c: _matrix_pb2.Matrix
    constant: _containers.RepeatedScalarFieldContainer[float]
    continuous: bool
    delay: int
    e: _matrix_pb2.Matrix
    measurement_noise: _matrix_pb2.Spread
    noise: _matrix_pb2.Spread
    def __init__(self, a: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., b: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., c: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., e: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., constant: _Optional[_Iterable[float]] = ..., noise: _Optional[_Union[_matrix_pb2.Spread, _Mapping]] = ..., measurement_noise: _Optional[_Union[_matrix_pb2.Spread, _Mapping]] = ..., continuous: bool = ..., delay: _Optional[int] = ...) -> None: ...
