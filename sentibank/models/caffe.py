"""Caffe's binary files, read with the few fields of its schema that hold names and weights."""

import math
from functools import cache
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from sentibank.errors import UsageError

_SCHEMA: dict[str, dict[str, tuple[int, str]]] = {
    "Net": {"layers": (2, "OldLayer"), "layer": (100, "Layer")},
    "Layer": {"name": (1, "bytes"), "blobs": (7, "Blob")},
    "OldLayer": {"name": (4, "bytes"), "blobs": (6, "Blob"), "inner": (1, "OldestLayer")},
    "OldestLayer": {"name": (1, "bytes"), "blobs": (50, "Blob")},
    "Blob": {"num": (1, "int64"), "channels": (2, "int64"), "height": (3, "int64"), "width": (4, "int64")}
    | {"floats": (5, "bytes"), "shape": (7, "Shape"), "doubles": (8, "bytes")},
    "Shape": {"dim": (1, "int64")},
}
"""Each field's number and type. All are read as repeated, and packed numbers as bytes for NumPy."""


def read_layers(data: bytes) -> dict[str, list[np.ndarray]]:
    """Every layer of a `.caffemodel` in order, with its weights, in the `layer` form or either older `layers` one."""
    net = _parse("Net", data)
    layers = [*net.layer, *(layer.inner[0] if layer.inner else layer for layer in net.layers)]
    return {b"".join(layer.name).decode(errors="replace"): [_array(blob) for blob in layer.blobs] for layer in layers}


def read_blob(data: bytes) -> np.ndarray:
    """A `.binaryproto`."""
    return _array(_parse("Blob", data))


def _array(blob: Any) -> np.ndarray:
    shape = list(blob.shape[0].dim) if blob.shape else [*blob.num, *blob.channels, *blob.height, *blob.width]
    content, kind = (b"".join(blob.doubles), "<f8") if blob.doubles else (b"".join(blob.floats), "<f4")
    if not 0 < len(shape) <= 4 or min(shape) < 1 or math.prod(shape) * np.dtype(kind).itemsize != len(content):
        raise UsageError("it holds an array whose size and shape disagree")
    return np.frombuffer(content, kind).astype(np.float32, copy=False).reshape(shape)


def _parse(message: str, data: bytes) -> Any:
    try:
        return message_factory.GetMessageClass(_pool().FindMessageTypeByName(message)).FromString(data)
    except DecodeError:
        raise UsageError("it is not a binary Caffe file, or it was cut short") from None


@cache
def _pool() -> Any:
    file, field = descriptor_pb2.FileDescriptorProto(name="caffe.proto"), descriptor_pb2.FieldDescriptorProto
    plain = {"bytes": field.TYPE_BYTES, "int64": field.TYPE_INT64}
    for message, fields in _SCHEMA.items():
        described = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            typed = {"type": plain[kind]} if kind in plain else {"type": field.TYPE_MESSAGE, "type_name": f".{kind}"}
            described.field.add(name=name, number=number, label=field.LABEL_REPEATED, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
