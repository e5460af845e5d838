"""Builds protobuf message classes from short schemas, so that TensorFlow and W&B need not be installed."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "bytes": _Field.TYPE_BYTES,
    "double": _Field.TYPE_DOUBLE,
    "float": _Field.TYPE_FLOAT,
    "int64": _Field.TYPE_INT64,
}


def message_class(**messages: dict[str, tuple[int, str]]) -> Any:
    """Build the class of the first of `messages`. The others are the types that it contains.

    Each message maps its field names to a field number and a type. A type in brackets, such as `[bytes]`, is
    a repeated field.
    """
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            message.field.append(_field(name, number, kind))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(next(iter(messages))))


def _field(name: str, number: int, kind: str) -> _Field:
    label = _Field.LABEL_REPEATED if kind.startswith("[") else _Field.LABEL_OPTIONAL
    type_name = kind.strip("[]")
    if type_name in _SCALARS:
        return _Field(name=name, number=number, label=label, type=_SCALARS[type_name])
    return _Field(name=name, number=number, label=label, type=_Field.TYPE_MESSAGE, type_name=type_name)
