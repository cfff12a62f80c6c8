"""Converts history between `Rows` messages and arrays or pandas DataFrames.

A row holds an observation and the action applied after it.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fpd.errors import InvalidArgument
from fpd.record import Array
from fpd.v1 import history_pb2, records

_MAX_VALUES_PER_MESSAGE = 100_000
# The field of `Rows` for each metadata column, which is any column that is not a signal.
_METADATA_FIELDS = {"episode": "episodes", "step": "steps", "time": "times", "excluded": "excluded"}


@dataclass(frozen=True, eq=False)
class Log:
    """Exported history, one row per step. NaN marks a missing, unconfirmed or unrecorded value."""

    environment: records.Environment
    states: Array
    disturbances: Array
    actions: Array
    episodes: Array
    steps: Array
    times: Array
    excluded: Array
    sources: Array
    # The remaining fields are NaN, "" or 0 in imported rows.
    setpoints: Array
    advised: Array
    modes: Array
    statuses: Array
    ideals: Array
    ideal_versions: Array

    def __len__(self) -> int:
        return len(self.states)

    def columns(self) -> dict[str, Array]:
        """Returns the columns, keyed by the headers that `fpd export` writes."""
        environment = self.environment
        columns = {"source": self.sources, "episode": self.episodes, "step": self.steps,
                   "time": self.times}
        signals = dict(zip(environment.states + environment.disturbances + environment.actions,
                           [*self.states.T, *self.disturbances.T, *self.actions.T]))
        columns |= signals
        columns |= zip([f"setpoint_{name}" for name in environment.states], self.setpoints.T)
        columns |= zip([f"advised_{name}" for name in environment.actions], self.advised.T)
        columns |= {"mode": self.modes, "status": self.statuses, "ideal": self.ideals,
                    "ideal_version": self.ideal_versions, "excluded": self.excluded}
        return columns | signals  # A signal takes precedence over another column of the same name.

    def frame(self) -> Any:
        """Returns a pandas DataFrame, which `History.add` accepts."""
        import pandas

        return pandas.DataFrame(self.columns())


def build_log(environment: records.Environment,
              responses: Iterable[history_pb2.ExportResponse]) -> Log:
    state_count = len(environment.states)
    nan_states = np.full(state_count, np.nan)
    nan_actions = np.full(len(environment.actions), np.nan)
    # By field, the value of one row if a response omits the field. It also gives shape and dtype.
    defaults: dict[str, Array] = {
        "states": nan_states, "disturbances": np.full(len(environment.disturbances), np.nan),
        "actions": nan_actions, "episodes": np.array(0), "steps": np.array(0),
        "times": np.array(np.nan), "excluded": np.array(False), "setpoints": nan_states,
        "advised": nan_actions, "modes": np.array("", object),
        "statuses": np.array("", object), "ideal_versions": np.array(0)}
    chunks = {name: [np.empty((0, *default.shape), default.dtype)]
              for name, default in defaults.items()}
    chunks |= {"sources": [np.empty(0, object)], "ideals": [np.empty(0, object)]}
    for response in responses:
        rows = records.Rows(response.rows)
        row_count = len(rows.states) // state_count
        for name, default in defaults.items():
            values = np.asarray(getattr(rows, name), default.dtype)
            shape = (row_count, *default.shape)
            chunks[name].append(values.reshape(shape) if values.size else np.full(shape, default))
        chunks["sources"].append(np.full(row_count, response.source, object))
        chunks["ideals"].append(np.full(row_count, rows.ideal, object))
    return Log(environment, **{name: np.concatenate(arrays) for name, arrays in chunks.items()})


def extract_fields(environment: records.Environment, table: Any,
                   columns: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the fields of `Rows` from a DataFrame or a dict of columns.

    `columns` maps a signal or metadata name to its header, where the two differ.
    """
    signal_names = environment.states + environment.disturbances + environment.actions
    if unknown_names := [name for name in columns
                         if name not in signal_names and name not in _METADATA_FIELDS]:
        raise InvalidArgument(f"columns: the environment has no signal {unknown_names[0]!r}")

    def get_column(name: str) -> Any:
        header = columns.get(name, name)
        if header not in table:
            raise InvalidArgument(f"the table has no column {header!r}, only {list(table)}")
        if np.ndim(table[header]) != 1:
            raise InvalidArgument(f"{header!r} must be one column of the table, but has shape "
                                  f"{np.shape(table[header])}")
        return table[header]

    signal_headers = [columns.get(name, name) for name in signal_names]
    detected = _find_metadata_headers(header for header in table if header not in signal_headers)
    columns = {**{name: detected[name] for name in detected if name not in signal_names}, **columns}
    fields = {field: get_column(name) for name, field in _METADATA_FIELDS.items()
              if name in columns and name not in signal_names}
    if "times" not in fields:
        fields |= _infer_fields_from_index(table, fields)
    for field in ("states", "disturbances", "actions"):
        if names := getattr(environment, field):
            fields[field] = np.column_stack(
                [_convert_to_floats(name, get_column(name)) for name in names])
    return fields


def _find_metadata_headers(headers: Iterable[Any]) -> dict[str, Any]:
    """Maps metadata names to headers, case-insensitively. An exact match takes precedence."""
    header_by_name: dict[str, Any] = {}
    for header in headers:
        normalized = str(header).strip().lower()
        name = "time" if normalized in ("timestamp", "datetime") else normalized
        if name in _METADATA_FIELDS and (name not in header_by_name or header == name):
            header_by_name[name] = header
    return header_by_name


def _infer_fields_from_index(table: Any, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a DataFrame's index as `times`, or as `steps` if it is mostly consecutive.

    The gaps in an index show where rows were dropped or DataFrames were concatenated.
    """
    index: Any = getattr(table, "index", None)
    dtype_kind = getattr(getattr(index, "dtype", None), "kind", "")
    if dtype_kind in ("m", "M"):
        return {"times": index}
    if dtype_kind != "i" or "steps" in fields or "excluded" in fields:
        return {}
    is_consecutive = np.diff(index) == 1
    if 2 * is_consecutive.sum() >= len(index) and not is_consecutive.all():
        return {"steps": index}
    return {}


def build_row_messages(environment: records.Environment,
                       fields: Mapping[str, Any]) -> Iterator[history_pb2.Rows]:
    """Splits `fields` into messages of bounded size.

    Validates the shapes first, because the server sees only flattened arrays.
    """
    fields = {name: _select_columns(getattr(environment, name, []), value)
              for name, value in fields.items()}
    arrays = {name: _CONVERTERS.get(name, _convert_to_floats)(name, value)
              for name, value in fields.items()}
    row_count = len(arrays["states"])
    if len(arrays["actions"]) == row_count - 1:  # No action followed the last observation.
        nan_row = np.full((1, *arrays["actions"].shape[1:]), np.nan)
        arrays["actions"] = np.concatenate([arrays["actions"], nan_row])
    for name, array in arrays.items():
        column_count = len(getattr(environment, name, [name]))
        expected_shape = (row_count, column_count)
        if array.shape != expected_shape and (column_count != 1 or array.shape != (row_count,)):
            raise InvalidArgument(f"{name}: has shape {array.shape}, but needs a row per step and "
                                  f"{column_count} columns: {expected_shape}")
    if "times" in arrays and np.isnan(arrays["times"]).all():
        del arrays["times"]
    value_count = sum(array.size for array in arrays.values())
    rows_per_message = max(1, _MAX_VALUES_PER_MESSAGE * row_count // max(1, value_count))
    return (history_pb2.Rows(**{name: array[start:start + rows_per_message].ravel().tolist()
                                for name, array in arrays.items()})
            for start in range(0, row_count, rows_per_message))


def _select_columns(signal_names: list[str], values: Any) -> Any:
    """A DataFrame with any of `signal_names` as a header is read by name, not by position."""
    headers = list(getattr(values, "columns", ()))
    if not any(name in headers for name in signal_names):
        return values
    if missing_names := [name for name in signal_names if name not in headers]:
        raise InvalidArgument(f"the table has no column {missing_names[0]!r}, only {headers}")
    return values[signal_names]


def _convert_to_floats(name: str, values: Any) -> Array:
    try:
        if hasattr(values, "to_numpy"):
            values = values.astype(float).to_numpy()
        return np.atleast_1d(np.ma.asarray(values, float).filled(np.nan))  # type: ignore
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{name}: {error}") from None


def _convert_to_seconds(name: str, values: Any) -> Array:
    # The `values` of a timezone-aware pandas column are in UTC.
    times = np.asarray(getattr(values, "values", values))
    if times.dtype.kind == "M":
        times = times - np.datetime64(0, "s")
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "s")
    return _convert_to_floats(name, times)


def _convert_to_integers(name: str, values: Any) -> Array:
    numbers = _convert_to_floats(name, values)
    is_integer = np.isfinite(numbers) & (numbers == np.round(numbers))
    if not is_integer.all():
        raise InvalidArgument(f"{name}: must be integers, but contains {numbers[~is_integer][0]}")
    return numbers.astype(np.int64)


def _convert_to_episode_numbers(name: str, values: Any) -> Array:
    """`values` are labels of any type. Each change of label starts a new episode."""
    labels = np.atleast_1d(np.asarray(values))
    numbers: Array = np.cumsum(np.append(False, labels[1:] != labels[:-1]))[:len(labels)]
    return numbers


def _convert_to_booleans(name: str, values: Any) -> Array:
    return _convert_to_integers(name, values).astype(bool)


_CONVERTERS = {"times": _convert_to_seconds, "steps": _convert_to_integers,
               "episodes": _convert_to_episode_numbers, "excluded": _convert_to_booleans}
