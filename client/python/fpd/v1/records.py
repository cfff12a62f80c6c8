"""Written by generate.py. The comments in proto/fpd/v1 describe each field."""

from __future__ import annotations

from fpd.record import Array, Record
from fpd.v1 import matrix_pb2
from fpd.v1 import environment_pb2
from fpd.v1 import step_pb2
from fpd.v1 import history_pb2
from fpd.v1 import ideal_pb2
from fpd.v1 import identify_pb2
from fpd.v1 import session_pb2
from fpd.v1 import spec_pb2


class Spread(Record, of=matrix_pb2.Spread):
    message: matrix_pb2.Spread
    std: Array
    covariance: Array
    precision: Array


class Environment(Record, of=environment_pb2.Environment):
    message: environment_pb2.Environment
    name: str
    description: str
    states: list[str]
    actions: list[str]
    disturbances: list[str]
    sample_time: float | None
    model: Model | None
    action_min: Array
    action_max: Array
    action_max_change: Array
    action_choices: Array
    state_min: Array
    state_max: Array
    safe_action: Array
    ride_through: int | None
    require_applied: bool
    frozen_after: int | None
    revision: int


class Model(Record, of=environment_pb2.Model):
    message: environment_pb2.Model
    a: Array
    b: Array
    c: Array
    e: Array
    constant: Array
    noise: Spread | None
    measurement_noise: Spread | None
    continuous: bool
    delay: int


class GetEnvironmentResponse(Record, of=environment_pb2.GetEnvironmentResponse):
    message: environment_pb2.GetEnvironmentResponse
    environment: Environment | None
    steps: int


class ListEnvironmentsResponse(Record, of=environment_pb2.ListEnvironmentsResponse):
    message: environment_pb2.ListEnvironmentsResponse
    environments: list[Environment]
    next_page_token: str


class DeleteEnvironmentResponse(Record, of=environment_pb2.DeleteEnvironmentResponse):
    message: environment_pb2.DeleteEnvironmentResponse


class StepResponse(Record, of=step_pb2.StepResponse):
    message: step_pb2.StepResponse
    decisions: list[Decision]


class Step(Record, of=step_pb2.Step):
    message: step_pb2.Step
    session: str
    step: int
    state: Array
    missing: Array
    disturbances: Array
    missing_disturbances: Array
    applied: Array
    new_episode: bool
    setpoint: Array
    preview: Array
    mode: str
    learn: bool | None
    time: float | None
    sent: float | None
    local: bool
    lease: int


class Decision(Record, of=step_pb2.Decision):
    message: step_pb2.Decision
    step: int
    action: Array
    mean: Array
    gain: Array
    offset: Array
    covariance: Array
    rule_state: Array
    probabilities: Array
    status: str
    note: str
    error: str
    error_code: int
    ideal_version: int
    revision: int
    synced_through: int
    grounds: Grounds | None
    rule_state_layout: RuleStateLayout | None


class RuleStateLayout(Record, of=step_pb2.RuleStateLayout):
    message: step_pb2.RuleStateLayout
    estimated_state_count: int
    state_lag_count: int
    action_lag_count: int
    disturbance_lag_count: int


class Grounds(Record, of=step_pb2.Grounds):
    message: step_pb2.Grounds
    figures: list[Figure]
    neighbours: int
    nearest: float
    farthest: float


class Figure(Record, of=step_pb2.Figure):
    message: step_pb2.Figure
    name: str
    value: float


class Rows(Record, of=history_pb2.Rows):
    message: history_pb2.Rows
    states: Array
    disturbances: Array
    actions: Array
    episodes: Array
    times: Array
    steps: Array
    excluded: Array
    setpoints: Array
    advised: Array
    modes: list[str]
    statuses: list[str]
    ideal: str
    ideal_versions: Array


class Source(Record, of=history_pb2.Source):
    message: history_pb2.Source
    name: str
    kind: str
    steps: int
    episodes: int
    created: float
    excluded: list[StepRange]


class StepRange(Record, of=history_pb2.StepRange):
    message: history_pb2.StepRange
    first: int
    last: int


class Selection(Record, of=history_pb2.Selection):
    message: history_pb2.Selection
    sources: list[str]
    from_step: int | None
    to_step: int | None
    from_time: float | None
    to_time: float | None


class ImportResponse(Record, of=history_pb2.ImportResponse):
    message: history_pb2.ImportResponse
    source: str
    rows_read: int
    rows_stored: int
    episodes: int
    gaps: int
    missing: int
    out_of_range: int
    duplicate: bool
    warnings: list[str]
    wild: int
    logs: list[ImportResponse]


class ExportResponse(Record, of=history_pb2.ExportResponse):
    message: history_pb2.ExportResponse
    source: str
    rows: Rows | None


class ListSourcesResponse(Record, of=history_pb2.ListSourcesResponse):
    message: history_pb2.ListSourcesResponse
    sources: list[Source]
    next_page_token: str


class DeleteSourceResponse(Record, of=history_pb2.DeleteSourceResponse):
    message: history_pb2.DeleteSourceResponse


class ExcludeResponse(Record, of=history_pb2.ExcludeResponse):
    message: history_pb2.ExcludeResponse
    steps: int


class PruneResponse(Record, of=history_pb2.PruneResponse):
    message: history_pb2.PruneResponse
    steps: int


class BackupResponse(Record, of=history_pb2.BackupResponse):
    message: history_pb2.BackupResponse
    part: bytes


class RestoreResponse(Record, of=history_pb2.RestoreResponse):
    message: history_pb2.RestoreResponse
    environments: list[str]


class Ideal(Record, of=ideal_pb2.Ideal):
    message: ideal_pb2.Ideal
    name: str
    version: int
    state: Wish | None
    action: Wish | None
    author: str
    description: str
    parents: list[IdealRef]
    created: float


class Wish(Record, of=ideal_pb2.Wish):
    message: ideal_pb2.Wish
    mean: Array
    std: Array
    covariance: Array
    precision: Array
    feedback: Array
    signals: list[str]


class IdealRef(Record, of=ideal_pb2.IdealRef):
    message: ideal_pb2.IdealRef
    name: str
    version: int


class PublishIdealResponse(Record, of=ideal_pb2.PublishIdealResponse):
    message: ideal_pb2.PublishIdealResponse
    ideal: Ideal | None


class GetIdealResponse(Record, of=ideal_pb2.GetIdealResponse):
    message: ideal_pb2.GetIdealResponse
    ideal: Ideal | None


class ListIdealsResponse(Record, of=ideal_pb2.ListIdealsResponse):
    message: ideal_pb2.ListIdealsResponse
    ideals: list[Ideal]
    next_page_token: str


class DeleteIdealResponse(Record, of=ideal_pb2.DeleteIdealResponse):
    message: ideal_pb2.DeleteIdealResponse


class WatchIdealResponse(Record, of=ideal_pb2.WatchIdealResponse):
    message: ideal_pb2.WatchIdealResponse
    ideal: Ideal | None


class MergeIdealsResponse(Record, of=ideal_pb2.MergeIdealsResponse):
    message: ideal_pb2.MergeIdealsResponse
    ideal: Ideal | None


class LearnIdealResponse(Record, of=ideal_pb2.LearnIdealResponse):
    message: ideal_pb2.LearnIdealResponse
    ideal: Ideal | None


class IdentifyResponse(Record, of=identify_pb2.IdentifyResponse):
    message: identify_pb2.IdentifyResponse
    lags: int
    regressors: list[str]
    coefficients: Array
    coefficient_std: Array
    noise_std: Array
    steady_gains: Array
    steady_gain_std: Array
    time_constants: Array
    dead_times: Array
    lag_times: Array
    one_step_error: Array
    free_run_error: Array
    repeat_last_error: Array
    steps: int
    warnings: list[str]


class SessionOptions(Record, of=session_pb2.SessionOptions):
    message: session_pb2.SessionOptions
    strategy: str
    action: str
    seed: int | None
    horizon: int | None
    lags: int | None
    offset_free: bool | None
    durability: str
    forgetting: float | None
    sources: list[str]
    own_history: bool
    scratch: bool


class Session(Record, of=session_pb2.Session):
    message: session_pb2.Session
    environment: str
    name: str
    options: SessionOptions | None
    ideal: IdealRef | None
    pinned: bool
    owner: str
    created: float
    closed: bool
    next_step: int


class RuleSample(Record, of=session_pb2.RuleSample):
    message: session_pb2.RuleSample
    step: int
    gain_size: float
    action_std: Array


class GetSessionResponse(Record, of=session_pb2.GetSessionResponse):
    message: session_pb2.GetSessionResponse
    session: Session | None
    latest: Decision | None
    trace: list[RuleSample]


class ListSessionsResponse(Record, of=session_pb2.ListSessionsResponse):
    message: session_pb2.ListSessionsResponse
    sessions: list[Session]
    next_page_token: str


class SwitchIdealResponse(Record, of=session_pb2.SwitchIdealResponse):
    message: session_pb2.SwitchIdealResponse
    session: Session | None


class CloseSessionResponse(Record, of=session_pb2.CloseSessionResponse):
    message: session_pb2.CloseSessionResponse


class Spec(Record, of=spec_pb2.Spec):
    message: spec_pb2.Spec
    environment: Environment | None
    ideal: Ideal | None
    session: SessionOptions | None


class ReadSpecResponse(Record, of=spec_pb2.ReadSpecResponse):
    message: spec_pb2.ReadSpecResponse
    spec: Spec | None


class ApplyResponse(Record, of=spec_pb2.ApplyResponse):
    message: spec_pb2.ApplyResponse
    environment: Environment | None
    ideal: Ideal | None
    environment_changed: bool
    ideal_changed: bool


class DesignResponse(Record, of=spec_pb2.DesignResponse):
    message: spec_pb2.DesignResponse
    gain: Array
    offset: Array
    covariance: Array
    poles: Array
    cost: float | None
    action_std_sampled: Array
    action_std_mean: Array
    status: str
    note: str
    options: SessionOptions | None
    notices: list[str]


class OpenSessionResponse(Record, of=spec_pb2.OpenSessionResponse):
    message: spec_pb2.OpenSessionResponse
    session: Session | None
    environment: Environment | None
    lease: int
    resumed: bool
    latest: Decision | None
    filter: Array
    notices: list[str]
