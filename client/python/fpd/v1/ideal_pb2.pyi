from fpd.v1 import matrix_pb2 as _matrix_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DeleteIdealRequest(_message.Message):
    __slots__ = ["environment", "name"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    environment: str
    name: str
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class DeleteIdealResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetIdealRequest(_message.Message):
    __slots__ = ["environment", "ideal"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    environment: str
    ideal: IdealRef
    def __init__(self, environment: _Optional[str] = ..., ideal: _Optional[_Union[IdealRef, _Mapping]] = ...) -> None: ...

class GetIdealResponse(_message.Message):
    __slots__ = ["ideal"]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    ideal: Ideal
    def __init__(self, ideal: _Optional[_Union[Ideal, _Mapping]] = ...) -> None: ...

class Ideal(_message.Message):
    __slots__ = ["action", "author", "created", "description", "name", "parents", "state", "version"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    AUTHOR_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PARENTS_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    action: Wish
    author: str
    created: float
    description: str
    name: str
    parents: _containers.RepeatedCompositeFieldContainer[IdealRef]
    state: Wish
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ..., state: _Optional[_Union[Wish, _Mapping]] = ..., action: _Optional[_Union[Wish, _Mapping]] = ..., author: _Optional[str] = ..., description: _Optional[str] = ..., parents: _Optional[_Iterable[_Union[IdealRef, _Mapping]]] = ..., created: _Optional[float] = ...) -> None: ...

class IdealRef(_message.Message):
    __slots__ = ["name", "version"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    name: str
    version: int
    def __init__(self, name: _Optional[str] = ..., version: _Optional[int] = ...) -> None: ...

class LearnIdealRequest(_message.Message):
    __slots__ = ["description", "environment", "name", "sources"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    description: str
    environment: str
    name: str
    sources: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., sources: _Optional[_Iterable[str]] = ..., description: _Optional[str] = ...) -> None: ...

class LearnIdealResponse(_message.Message):
    __slots__ = ["ideal"]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    ideal: Ideal
    def __init__(self, ideal: _Optional[_Union[Ideal, _Mapping]] = ...) -> None: ...

class ListIdealsRequest(_message.Message):
    __slots__ = ["environment", "name", "page_token"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    environment: str
    name: str
    page_token: str
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListIdealsResponse(_message.Message):
    __slots__ = ["ideals", "next_page_token"]
    IDEALS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    ideals: _containers.RepeatedCompositeFieldContainer[Ideal]
    next_page_token: str
    def __init__(self, ideals: _Optional[_Iterable[_Union[Ideal, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class MergeIdealsRequest(_message.Message):
    __slots__ = ["description", "environment", "ideals", "name", "weights"]
    DESCRIPTION_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEALS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    description: str
    environment: str
    ideals: _containers.RepeatedCompositeFieldContainer[IdealRef]
    name: str
    weights: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., ideals: _Optional[_Iterable[_Union[IdealRef, _Mapping]]] = ..., weights: _Optional[_Iterable[float]] = ..., description: _Optional[str] = ...) -> None: ...

class MergeIdealsResponse(_message.Message):
    __slots__ = ["ideal"]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    ideal: Ideal
    def __init__(self, ideal: _Optional[_Union[Ideal, _Mapping]] = ...) -> None: ...

class PublishIdealRequest(_message.Message):
    __slots__ = ["environment", "ideal", "if_latest"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    IF_LATEST_FIELD_NUMBER: _ClassVar[int]
    environment: str
    ideal: Ideal
    if_latest: int
    def __init__(self, environment: _Optional[str] = ..., ideal: _Optional[_Union[Ideal, _Mapping]] = ..., if_latest: _Optional[int] = ...) -> None: ...

class PublishIdealResponse(_message.Message):
    __slots__ = ["ideal"]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    ideal: Ideal
    def __init__(self, ideal: _Optional[_Union[Ideal, _Mapping]] = ...) -> None: ...

class WatchIdealRequest(_message.Message):
    __slots__ = ["after_version", "environment", "name"]
    AFTER_VERSION_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    after_version: int
    environment: str
    name: str
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., after_version: _Optional[int] = ...) -> None: ...

class WatchIdealResponse(_message.Message):
    __slots__ = ["ideal"]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    ideal: Ideal
    def __init__(self, ideal: _Optional[_Union[Ideal, _Mapping]] = ...) -> None: ...

class Wish(_message.Message):
    __slots__ = ["covariance", "feedback", "mean", "precision", "signals", "std"]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    FEEDBACK_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    SIGNALS_FIELD_NUMBER: _ClassVar[int]
    STD_FIELD_NUMBER: _ClassVar[int]
    covariance: _matrix_pb2.Matrix
    feedback: _matrix_pb2.Matrix
    mean: _containers.RepeatedScalarFieldContainer[float]
    precision: _matrix_pb2.Matrix
    signals: _containers.RepeatedScalarFieldContainer[str]
    std: _matrix_pb2.Matrix
    def __init__(self, mean: _Optional[_Iterable[float]] = ..., std: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., covariance: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., precision: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., feedback: _Optional[_Union[_matrix_pb2.Matrix, _Mapping]] = ..., signals: _Optional[_Iterable[str]] = ...) -> None: ...
