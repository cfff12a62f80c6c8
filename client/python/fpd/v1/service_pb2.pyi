from fpd.v1 import environment_pb2 as _environment_pb2
from fpd.v1 import history_pb2 as _history_pb2
from fpd.v1 import ideal_pb2 as _ideal_pb2
from fpd.v1 import identify_pb2 as _identify_pb2
from fpd.v1 import session_pb2 as _session_pb2
from fpd.v1 import spec_pb2 as _spec_pb2
from fpd.v1 import step_pb2 as _step_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
