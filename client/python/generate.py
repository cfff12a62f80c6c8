#!/usr/bin/python3
"""Generates fpd/v1 from proto/fpd/v1. With --check, only fails if it is out of date.

The output is committed, so that installation needs no protoc. It comes from Debian's protoc 3.21,
whose output loads in every later protobuf runtime; a newer protoc's output rejects older runtimes.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet

PROJECT_DIRECTORY = Path(__file__).resolve().parent
PROTO_DIRECTORY = PROJECT_DIRECTORY.parents[1] / "proto"
OUTPUT_DIRECTORY = PROJECT_DIRECTORY / "fpd" / "v1"
SCALAR_TYPES = {Field.TYPE_DOUBLE: "float", Field.TYPE_BOOL: "bool", Field.TYPE_BYTES: "bytes",
                Field.TYPE_STRING: "str", Field.TYPE_ENUM: "str"}


def get_annotation(field: Field) -> str:
    """Returns the type to which fpd.record converts `field`."""
    name: str = field.type_name.rpartition(".")[2]
    is_message = field.type == Field.TYPE_MESSAGE
    python_type = name if is_message else SCALAR_TYPES.get(field.type, "int")
    if field.label == Field.LABEL_REPEATED:
        return "Array" if python_type in ("float", "int", "bool") else f"list[{python_type}]"
    if name == "Matrix":
        return "Array"
    return f"{python_type} | None" if is_message or field.proto3_optional else python_type


def generate_records(descriptor_set: FileDescriptorSet) -> str:
    """Returns the source of records.py: a typed Record for each message that the server sends."""
    files = [file for file in descriptor_set.file if file.message_type]
    lines = ['"""Written by generate.py. The comments in proto/fpd/v1 describe each field."""', "",
             "from __future__ import annotations", "", "from fpd.record import Array, Record"]
    lines += [f"from fpd.v1 import {Path(file.name).stem}_pb2" for file in files]
    for file in files:
        for message in file.message_type:
            if message.name.endswith("Request") or message.name == "Matrix":
                continue
            source = f"{Path(file.name).stem}_pb2.{message.name}"
            lines += ["", "", f"class {message.name}(Record, of={source}):",
                      f"    message: {source}"]
            lines += [f"    {field.name}: {get_annotation(field)}" for field in message.field]
    return "\n".join(lines) + "\n"


def generate_files() -> dict[str, str]:
    """Returns the text of each generated file, by file name."""
    with tempfile.TemporaryDirectory() as directory:
        descriptor_path = Path(directory, "descriptors")
        subprocess.run(["/usr/bin/protoc", f"-I{PROTO_DIRECTORY}", f"--python_out={directory}",
                        f"--pyi_out={directory}", f"--descriptor_set_out={descriptor_path}",
                        *sorted(PROTO_DIRECTORY.glob("fpd/v1/*.proto"))], check=True)
        files = {path.name: path.read_text() for path in Path(directory).glob("fpd/v1/*")}
        descriptor_set = FileDescriptorSet.FromString(descriptor_path.read_bytes())
        return files | {"records.py": generate_records(descriptor_set)}


def main() -> None:
    expected = generate_files()
    actual = {path.name: path.read_text() for path in OUTPUT_DIRECTORY.glob("[a-z]*.py*")}
    stale = sorted(name for name in expected | actual if expected.get(name) != actual.get(name))
    if stale and "--check" in sys.argv:
        sys.exit(f"{', '.join(stale)}: out of date; run client/python/generate.py")
    for name in stale:
        if name in expected:
            (OUTPUT_DIRECTORY / name).write_text(expected[name])
        else:
            (OUTPUT_DIRECTORY / name).unlink()


if __name__ == "__main__":
    main()
