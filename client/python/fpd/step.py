"""Converts a caller's arguments to `Step` messages."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fpd.errors import InvalidArgument
from fpd.record import get_enum_names
from fpd.v1 import step_pb2
from fpd.v1.records import Environment

_OPTIONAL_FIELDS = ("applied", "disturbances", "setpoint", "preview", "new_episode", "mode",
                    "learn", "time")
_MODES = {name: number for number, name in get_enum_names(step_pb2.Mode.DESCRIPTOR).items()
          if number}


def build_step(state: Any, environment: Environment) -> step_pb2.Step:
    measurements = _convert_to_list("state", state, environment.states)
    try:
        if None not in measurements:
            return step_pb2.Step(state=measurements)
        return step_pb2.Step(state=[value or 0.0 for value in measurements],
                             missing=[i for i, value in enumerate(measurements) if value is None])
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"state: {error}") from None


def build_steps(step_count: int, states: Any, fields: Mapping[str, Any],
                environment: Environment) -> list[step_pb2.Step]:
    """`states` and each of `fields` has one entry per step, or one value for all steps."""
    steps = [build_step(state, environment)
             for state in _broadcast_to_steps("states", states, step_count)]
    vector_sizes = {"applied": len(environment.actions), "setpoint": len(environment.states),
                    "disturbances": len(environment.disturbances)}
    for name, values in fields.items():
        if name not in _OPTIONAL_FIELDS:
            raise InvalidArgument(f"{name}: a step has no such field")
        if _is_single_vector(values, vector_sizes.get(name, 0)):
            values = [values] * step_count
        for step, value in zip(steps, _broadcast_to_steps(name, values, step_count)):
            if value is not None:
                set_step_field(step, name, value, environment)
    return steps


def set_step_field(step: step_pb2.Step, name: str, value: Any, environment: Environment) -> None:
    """Sets one of `_OPTIONAL_FIELDS`. Raises InvalidArgument if `value` cannot be converted."""
    try:
        _assign_field(step, name, value, environment)
    except InvalidArgument:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{name}: {error}") from None


def _is_single_vector(value: Any, vector_size: int) -> bool:
    """If `vector_size` > 1, a flat list of that length is one vector, not one scalar per step."""
    return vector_size > 1 and hasattr(value, "__len__") and len(value) == vector_size and all(
        isinstance(item, Real) for item in value)


def _broadcast_to_steps(name: str, value: Any, step_count: int) -> Any:
    """Returns a list with one entry per step. A scalar, a string or a dict is repeated."""
    if isinstance(value, Mapping) and name == "states":
        raise InvalidArgument("states: needs a row per step, not one dict")
    if isinstance(value, (str, Mapping)) or not hasattr(value, "__len__"):
        return [value] * step_count
    if len(value) != step_count:
        raise InvalidArgument(f"{name}: has {len(value)} entries for {step_count} steps")
    return value.to_dict("records") if hasattr(value, "columns") else list(value)


def _assign_field(step: step_pb2.Step, name: str, value: Any, environment: Environment) -> None:
    if name == "applied":
        step.applied.extend(_convert_to_list(name, value, environment.actions))
    elif name == "setpoint":
        step.setpoint.extend(_convert_to_list(name, value, environment.states))
    elif name == "disturbances":
        measurements = _convert_to_list(name, value, environment.disturbances)
        step.disturbances.extend([0.0 if item is None else item for item in measurements])
        step.missing_disturbances.extend(i for i, item in enumerate(measurements) if item is None)
    elif name == "preview":
        preview = np.asarray(value, float)
        step.preview.columns = preview.shape[1] if preview.ndim == 2 else len(environment.states)
        step.preview.rows = preview.size // max(step.preview.columns, 1)
        step.preview.values.extend(preview.ravel().tolist())
    elif name == "mode":
        if value not in _MODES:
            raise InvalidArgument(f"mode: is {value!r}, but must be {' or '.join(_MODES)}")
        setattr(step, name, _MODES[value])
    elif name in ("new_episode", "learn"):
        setattr(step, name, bool(value))
    else:
        step.time = float(value)


def _convert_to_list(field: str, values: Any, signal_names: list[str]) -> list[Any]:
    """Masked entries become None. A dict, or a pandas Series with signal names, is read by name."""
    if type(values) is not np.ndarray:
        if isinstance(values, Mapping) or (
                hasattr(values, "keys") and any(name in values for name in signal_names)):
            if missing_names := [name for name in signal_names if name not in values]:
                raise InvalidArgument(f"{field}: has no {missing_names[0]!r}")
            values = [values[name] for name in signal_names]
        values = np.asanyarray(values, None if isinstance(values, np.ndarray) else object)
    if values.dtype.kind == "c":
        raise InvalidArgument(f"{field}: must be real, but has dtype {values.dtype}")
    numbers: list[Any] = values.ravel().tolist()
    return numbers
