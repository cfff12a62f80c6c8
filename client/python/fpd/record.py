"""Wrappers that expose the fields of protobuf messages as NumPy arrays and Python values."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from google.protobuf.descriptor import EnumDescriptor, FieldDescriptor
from google.protobuf.message import Message
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_RECORD_TYPES: dict[str, type["Record"]] = {}
_DTYPES = {FieldDescriptor.CPPTYPE_DOUBLE: float, FieldDescriptor.CPPTYPE_BOOL: bool}


class Record:
    """A message whose fields are converted when they are first read.

    Repeated numeric fields and matrices are arrays, which are empty if absent. Enums are strings
    such as "ok". Any other absent field is None. `message` is the underlying protobuf message.
    """

    message: Message

    def __init__(self, message: Message) -> None:
        self.message = message

    def __init_subclass__(cls, of: type[Message]) -> None:
        _RECORD_TYPES[of.DESCRIPTOR.name] = cls
        for field in of.DESCRIPTOR.fields:
            setattr(cls, field.name, _CachedField(field, getattr(of(), field.name)))

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields that are set, with the keys and value types of a spec."""
        return {field.json_name if field.json_name.isupper() else field.name:
                _convert_to_builtin(getattr(self, field.name))
                for field, _ in self.message.ListFields()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.message == other.message

    def __repr__(self) -> str:
        fields = (f"{name}={value!r}" for name, value in self.to_dict().items())
        return f"{type(self).__name__}({', '.join(fields)})"


def get_enum_names(enum: EnumDescriptor) -> dict[int, str]:
    """Maps each enum number to its short name, such as "held_back" for STATUS_HELD_BACK."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values}


class _CachedField:
    """A non-data descriptor that converts a field once and caches it in the record's `__dict__`."""

    def __init__(self, field: FieldDescriptor, default: object) -> None:
        # FieldDescriptor's own API for this differs between protobuf versions.
        is_repeated = hasattr(default, "extend")
        self._name: str = field.name
        self._convert = _make_converter(field, is_repeated)
        self._is_optional = field.containing_oneof is not None or (
            isinstance(default, Message) and default.DESCRIPTOR.name != "Matrix")

    def __get__(self, record: Record | None, owner: type) -> Any:
        if record is None:
            return self
        if self._is_optional and not record.message.HasField(self._name):
            return None
        value = record.__dict__[self._name] = self._convert(getattr(record.message, self._name))
        return value


def _make_converter(field: FieldDescriptor, is_repeated: bool) -> Callable[[Any], Any]:
    if field.message_type is not None:
        convert = _convert_matrix if field.message_type.name == "Matrix" else _wrap_message
    elif field.enum_type is not None:
        enum_names = get_enum_names(field.enum_type)
        convert = lambda number: enum_names.get(number, str(number))  # noqa: E731
    elif is_repeated and field.cpp_type != FieldDescriptor.CPPTYPE_STRING:
        dtype = _DTYPES.get(field.cpp_type, np.int64)
        # Slicing gives a list, which NumPy converts far faster than a protobuf container.
        return lambda values: np.array(values[:], dtype)
    else:
        convert = lambda value: value  # noqa: E731
    return (lambda values: [convert(value) for value in values]) if is_repeated else convert


def _convert_matrix(matrix: Any) -> Any:
    return np.array(matrix.values[:], float).reshape(matrix.rows, matrix.columns)


def _wrap_message(message: Any) -> Any:
    return _RECORD_TYPES[message.DESCRIPTOR.name](message)


def _convert_to_builtin(value: Any) -> Any:
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, list):
        return [_convert_to_builtin(item) for item in value]
    return value.tolist() if isinstance(value, np.ndarray) else value
