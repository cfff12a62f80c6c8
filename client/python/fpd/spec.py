"""Specs. The server parses them, so a dict and a file have the same keys, defaults and errors."""

import json
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fpd.channel import Channel, File
from fpd.errors import InvalidArgument
from fpd.record import Record
from fpd.v1 import records, spec_pb2

Spec: TypeAlias = File | Mapping[str, Any] | records.Spec


def read_spec(channel: Channel, spec: Spec, options: Mapping[str, Any]) -> spec_pb2.Spec:
    """Parses `spec`. `options` override entries under its `session` key; None removes one."""
    result = spec_pb2.Spec()
    if isinstance(spec, records.Spec):
        result.CopyFrom(spec.message)
    elif isinstance(spec, (str, PathLike)):
        try:
            result = _parse_text(channel, Path(spec).read_text(encoding="utf-8"))
        except (InvalidArgument, UnicodeError) as error:
            raise InvalidArgument(f"{spec}: {error}") from None
    elif not isinstance(spec, Mapping):
        raise InvalidArgument(f"a spec is a path or a dict, not a {type(spec).__name__}")
    else:
        text = json.dumps(_expand_state_space(spec), default=_convert_for_json, ensure_ascii=False)
        try:
            result = _parse_text(channel, text)
        except InvalidArgument as error:  # The line number refers to the generated JSON.
            raise InvalidArgument(re.sub(r"^line \d+\W*", "", str(error))) from None
    if options:
        set_options = {name: value for name, value in options.items() if value is not None}
        overrides = {"environment": {"name": result.environment.name}, "session": set_options}
        session = read_spec(channel, overrides, {}).session
        for name in options:
            result.session.ClearField(name)
        result.session.MergeFrom(session)
    return result


def state_space(system: Any, **model: Any) -> dict[str, Any]:
    """Converts a python-control `StateSpace` to keys of a spec's `environment`.

    Keyword arguments add keys to the model, such as `noise` and `delay`.
    """
    if not hasattr(system, "D"):
        raise InvalidArgument(f"model: must be a StateSpace, not a {type(system).__name__}; "
                              "convert it with control.ss")
    if np.any(system.D):
        raise InvalidArgument("model: D must be zero, because the measurement precedes the action, "
                              f"but has an entry of magnitude {np.abs(system.D).max():g}")
    if system.dt is None:
        raise InvalidArgument("model: dt is None, but must be 0 for a continuous-time system, or "
                              "True or the sample time for a discrete-time system")
    model.update(A=system.A, B=system.B)
    if not np.array_equal(system.C, np.eye(len(system.A))):
        model.update(C=system.C)
    keys = {"states": system.output_labels, "actions": system.input_labels, "model": model}
    if system.dt == 0:
        model.update(continuous=True)
    elif system.dt is not True:  # True is discrete time with an unspecified sample time.
        keys.update(sample_time=system.dt)
    return keys


def _expand_state_space(spec: Mapping[str, Any]) -> Mapping[str, Any]:
    """Replaces a `StateSpace` in `environment.model` with the equivalent spec keys."""
    environment = spec.get("environment")
    if not isinstance(environment, Mapping) or not hasattr(environment.get("model"), "dt"):
        return spec
    keys = state_space(environment["model"])
    merged = {**keys, **environment, "model": keys["model"]}
    if "sample_time" in keys and not np.isclose(keys["sample_time"], merged["sample_time"], atol=0):
        raise InvalidArgument(f"environment.sample_time is {merged['sample_time']}, "
                              f"but the model's dt is {keys['sample_time']}")
    return {**spec, "environment": merged}


def _parse_text(channel: Channel, text: str) -> spec_pb2.Spec:
    return channel.call(spec_pb2.ReadSpecRequest(text=text), spec_pb2.ReadSpecResponse).spec


def _convert_for_json(value: Any) -> Any:
    """The `default` hook of `json.dumps`."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    raise InvalidArgument(f"a spec cannot hold a {type(value).__name__}")
