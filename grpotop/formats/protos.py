"""Protobuf message classes from a few lines of schema, in place of TensorFlow's and W&B's packages."""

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
    """The first of `messages`. Each maps field names to a number and a type; `[type]` repeats."""
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for name, (number, kind) in fields.items():
            label = _Field.LABEL_REPEATED if kind.startswith("[") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if (kind := kind.strip("[]")) in _SCALARS:
                field.type = _SCALARS[kind]
            else:
                field.type, field.type_name = _Field.TYPE_MESSAGE, kind
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(next(iter(messages))))
