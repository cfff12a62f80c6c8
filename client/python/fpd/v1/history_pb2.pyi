from fpd.v1 import step_pb2 as _step_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
SOURCE_KIND_IMPORT: SourceKind
SOURCE_KIND_SESSION: SourceKind
SOURCE_KIND_UNSPECIFIED: SourceKind

class BackupRequest(_message.Message):
    __slots__ = ["environment"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    environment: str
    def __init__(self, environment: _Optional[str] = ...) -> None: ...

class BackupResponse(_message.Message):
    __slots__ = ["part"]
    PART_FIELD_NUMBER: _ClassVar[int]
    part: bytes
    def __init__(self, part: _Optional[bytes] = ...) -> None: ...

class DeleteSourceRequest(_message.Message):
    __slots__ = ["environment", "source"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    environment: str
    source: str
    def __init__(self, environment: _Optional[str] = ..., source: _Optional[str] = ...) -> None: ...

class DeleteSourceResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ExcludeRequest(_message.Message):
    __slots__ = ["environment", "include", "selection"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    INCLUDE_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    environment: str
    include: bool
    selection: Selection
    def __init__(self, environment: _Optional[str] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ..., include: bool = ...) -> None: ...

class ExcludeResponse(_message.Message):
    __slots__ = ["steps"]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    steps: int
    def __init__(self, steps: _Optional[int] = ...) -> None: ...

class ExportRequest(_message.Message):
    __slots__ = ["environment", "selection"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    environment: str
    selection: Selection
    def __init__(self, environment: _Optional[str] = ..., selection: _Optional[_Union[Selection, _Mapping]] = ...) -> None: ...

class ExportResponse(_message.Message):
    __slots__ = ["rows", "source"]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    rows: Rows
    source: str
    def __init__(self, source: _Optional[str] = ..., rows: _Optional[_Union[Rows, _Mapping]] = ...) -> None: ...

class ImportRequest(_message.Message):
    __slots__ = ["environment", "last", "name", "next_log", "preview", "resample", "rows"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NEXT_LOG_FIELD_NUMBER: _ClassVar[int]
    PREVIEW_FIELD_NUMBER: _ClassVar[int]
    RESAMPLE_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    environment: str
    last: bool
    name: str
    next_log: bool
    preview: bool
    resample: bool
    rows: Rows
    def __init__(self, environment: _Optional[str] = ..., name: _Optional[str] = ..., preview: bool = ..., resample: bool = ..., rows: _Optional[_Union[Rows, _Mapping]] = ..., last: bool = ..., next_log: bool = ...) -> None: ...

class ImportResponse(_message.Message):
    __slots__ = ["duplicate", "episodes", "gaps", "logs", "missing", "out_of_range", "rows_read", "rows_stored", "source", "warnings", "wild"]
    DUPLICATE_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    GAPS_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    OUT_OF_RANGE_FIELD_NUMBER: _ClassVar[int]
    ROWS_READ_FIELD_NUMBER: _ClassVar[int]
    ROWS_STORED_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    WILD_FIELD_NUMBER: _ClassVar[int]
    duplicate: bool
    episodes: int
    gaps: int
    logs: _containers.RepeatedCompositeFieldContainer[ImportResponse]
    missing: int
    out_of_range: int
    rows_read: int
    rows_stored: int
    source: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    wild: int
    def __init__(self, source: _Optional[str] = ..., rows_read: _Optional[int] = ..., rows_stored: _Optional[int] = ..., episodes: _Optional[int] = ..., gaps: _Optional[int] = ..., missing: _Optional[int] = ..., out_of_range: _Optional[int] = ..., duplicate: bool = ..., warnings: _Optional[_Iterable[str]] = ..., wild: _Optional[int] = ..., logs: _Optional[_Iterable[_Union[ImportResponse, _Mapping]]] = ...) -> None: ...

class ListSourcesRequest(_message.Message):
    __slots__ = ["environment", "page_token"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    environment: str
    page_token: str
    def __init__(self, environment: _Optional[str] = ..., page_token: _Optional[str] = ...) -> None: ...

class ListSourcesResponse(_message.Message):
    __slots__ = ["next_page_token", "sources"]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    next_page_token: str
    sources: _containers.RepeatedCompositeFieldContainer[Source]
    def __init__(self, sources: _Optional[_Iterable[_Union[Source, _Mapping]]] = ..., next_page_token: _Optional[str] = ...) -> None: ...

class PruneRequest(_message.Message):
    __slots__ = ["before", "environment"]
    BEFORE_FIELD_NUMBER: _ClassVar[int]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    before: float
    environment: str
    def __init__(self, environment: _Optional[str] = ..., before: _Optional[float] = ...) -> None: ...

class PruneResponse(_message.Message):
    __slots__ = ["steps"]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    steps: int
    def __init__(self, steps: _Optional[int] = ...) -> None: ...

class RestoreRequest(_message.Message):
    __slots__ = ["environment", "part"]
    ENVIRONMENT_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    environment: str
    part: bytes
    def __init__(self, environment: _Optional[str] = ..., part: _Optional[bytes] = ...) -> None: ...

class RestoreResponse(_message.Message):
    __slots__ = ["environments"]
    ENVIRONMENTS_FIELD_NUMBER: _ClassVar[int]
    environments: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, environments: _Optional[_Iterable[str]] = ...) -> None: ...

class Rows(_message.Message):
    __slots__ = ["actions", "advised", "disturbances", "episodes", "excluded", "ideal", "ideal_versions", "modes", "setpoints", "states", "statuses", "steps", "times"]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    ADVISED_FIELD_NUMBER: _ClassVar[int]
    DISTURBANCES_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_FIELD_NUMBER: _ClassVar[int]
    IDEAL_FIELD_NUMBER: _ClassVar[int]
    IDEAL_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    MODES_FIELD_NUMBER: _ClassVar[int]
    SETPOINTS_FIELD_NUMBER: _ClassVar[int]
    STATES_FIELD_NUMBER: _ClassVar[int]
    STATUSES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    TIMES_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedScalarFieldContainer[float]
    advised: _containers.RepeatedScalarFieldContainer[float]
    disturbances: _containers.RepeatedScalarFieldContainer[float]
    episodes: _containers.RepeatedScalarFieldContainer[int]
    excluded: _containers.RepeatedScalarFieldContainer[bool]
    ideal: str
    ideal_versions: _containers.RepeatedScalarFieldContainer[int]
    modes: _containers.RepeatedScalarFieldContainer[_step_pb2.Mode]
    setpoints: _containers.RepeatedScalarFieldContainer[float]
    states: _containers.RepeatedScalarFieldContainer[float]
    statuses: _containers.RepeatedScalarFieldContainer[_step_pb2.Status]
    steps: _containers.RepeatedScalarFieldContainer[int]
    times: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, states: _Optional[_Iterable[float]] = ..., disturbances: _Optional[_Iterable[float]] = ..., actions: _Optional[_Iterable[float]] = ..., episodes: _Optional[_Iterable[int]] = ..., times: _Optional[_Iterable[float]] = ..., steps: _Optional[_Iterable[int]] = ..., excluded: _Optional[_Iterable[bool]] = ..., setpoints: _Optional[_Iterable[float]] = ..., advised: _Optional[_Iterable[float]] = ..., modes: _Optional[_Iterable[_Union[_step_pb2.Mode, str]]] = ..., statuses: _Optional[_Iterable[_Union[_step_pb2.Status, str]]] = ..., ideal: _Optional[str] = ..., ideal_versions: _Optional[_Iterable[int]] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ["from_step", "from_time", "sources", "to_step", "to_time"]
    FROM_STEP_FIELD_NUMBER: _ClassVar[int]
    FROM_TIME_FIELD_NUMBER: _ClassVar[int]
    SOURCES_FIELD_NUMBER: _ClassVar[int]
    TO_STEP_FIELD_NUMBER: _ClassVar[int]
    TO_TIME_FIELD_NUMBER: _ClassVar[int]
    from_step: int
    from_time: float
    sources: _containers.RepeatedScalarFieldContainer[str]
    to_step: int
    to_time: float
    def __init__(self, sources: _Optional[_Iterable[str]] = ..., from_step: _Optional[int] = ..., to_step: _Optional[int] = ..., from_time: _Optional[float] = ..., to_time: _Optional[float] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ["created", "episodes", "excluded", "kind", "name", "steps"]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    EXCLUDED_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    created: float
    episodes: int
    excluded: _containers.RepeatedCompositeFieldContainer[StepRange]
    kind: SourceKind
    name: str
    steps: int
    def __init__(self, name: _Optional[str] = ..., kind: _Optional[_Union[SourceKind, str]] = ..., steps: _Optional[int] = ..., episodes: _Optional[int] = ..., created: _Optional[float] = ..., excluded: _Optional[_Iterable[_Union[StepRange, _Mapping]]] = ...) -> None: ...

class StepRange(_message.Message):
    __slots__ = ["first", "last"]
    FIRST_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    first: int
    last: int
    def __init__(self, first: _Optional[int] = ..., last: _Optional[int] = ...) -> None: ...

class SourceKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
