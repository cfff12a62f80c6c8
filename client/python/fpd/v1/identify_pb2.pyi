from fpd.v1 import matrix_pb2 as _matrix_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class IdentifyRequest(_message.Message):
    __slots__ = ["environment", "lags", "sources"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    environment: str
    lags: int
    sources: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, environment: _Optional[str] = ..., sources: _Optional[_Iterable[str]] = ..., lags: _Optional[int] = ...) -> None: ...

class IdentifyResponse(_message.Message):
    __slots__ = ["coefficient_std", "coefficients", "dead_times", "free_run_error", "lag_times", "lags", "noise_std", "one_step_error", "regressors", "repeat_last_error", "steady_gain_std", "steady_gains", "steps", "time_constants", "warnings"]
    COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
    COEFFICIENT_STD_FIELD_NUMBER: _ClassVar[int]
    DEAD_TIMES_FIELD_NUMBER: _ClassVar[int]
    FREE_RUN_ERROR_FIELD_NUMBER: _ClassVar[int]
    LAGS_FIELD_NUMBER: _ClassVar[int]
    LAG_TIMES_FIELD_NUMBER: _ClassVar[int]
    NOISE_STD_FIELD_NUMBER: _ClassVar[int]
    ONE_STEP_ERROR_FIELD_NUMBER: _ClassVar[int]
    REGRESSORS_FIELD_NUMBER: _ClassVar[int]
    REPEAT_LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    STEADY_GAINS_FIELD_NUMBER: _ClassVar[int]
    STEADY_GAIN_STD_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TIME_CONSTANTS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    coefficient_std: _matrix_pb2.Matrix
    coefficients: _matrix_pb2.Matrix
    dead_times: _matrix_pb2.Matrix
    free_run_error: _containers.RepeatedScalarFieldContainer[float]
    lag_times: _matrix_pb2.Matrix
    lags: int
    noise_std: _containers.RepeatedScalarFieldContainer[float]
    one_step_error: _containers.RepeatedScalarFieldContainer[float]
    regressors: _containers.RepeatedScalarFieldContainer[str]
    repeat_last_error: _containers.RepeatedScalarFieldContainer[float]
    steady_gain_std: _matrix_pb2.Matrix
    steady_gains: _matrix_pb2.Matrix
    steps: int
    time_constants: _containers.RepeatedScalarFieldContainer[float]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lags: _Optional[int] = ..., regressors: _Optional[_Iterable[str]] = ..., coefficients: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., coefficient_std: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., noise_std: _Optional[_Iterable[float]] = ..., steady_gains: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., steady_gain_std: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., time_constants: _Optional[_Iterable[float]] = ..., dead_times: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., lag_times: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., one_step_error: _Optional[_Iterable[float]] = ..., free_run_error: _Optional[_Iterable[float]] = ..., repeat_last_error: _Optional[_Iterable[float]] = ..., steps: _Optional[int] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...
