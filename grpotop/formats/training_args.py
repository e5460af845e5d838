"""Settings from `training_args.bin`, a zipped pickle, read as a list of opcodes and never loaded."""

import pickletools
import zipfile
import zlib
from typing import BinaryIO

from grpotop.model.terms import Setting
from grpotop.trainers.settings import allowed_settings

_MAX_PICKLE_BYTES = 1 << 20
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = frozenset({"int", "int_or_bool", "float", "str", "bytes_or_str"})
_MARK = object()


def training_args(file: BinaryIO) -> dict[str, Setting]:
    """The allowed settings, or none if the file is damaged or half written."""
    try:
        with zipfile.ZipFile(file) as archive:
            name = next(name for name in archive.namelist() if name.endswith("data.pkl"))
            fields = _plain_data(archive.open(name).read(_MAX_PICKLE_BYTES))
    except (zipfile.BadZipFile, zlib.error, StopIteration, ValueError, LookupError, EOFError, RuntimeError):
        return {}
    return allowed_settings(fields) if isinstance(fields, dict) else {}


def _plain_data(pickled: bytes) -> object:
    """Follow the pickle's stack with plain data. An object stands for its fields, an enum for its value."""
    stack: list[object] = []
    memo: dict[object, object] = {}
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "STOP":
            break
        if opcode.name.endswith("PUT") or opcode.name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
        elif opcode.name.endswith("GET"):
            stack.append(memo[argument])
        elif opcode.name == "MARK":
            stack.append(_MARK)
        else:
            operands = _pop_operands(stack, opcode)
            stack.extend(_result(opcode, argument, operands) for _ in opcode.stack_after)
    return stack[-1]


def _pop_operands(stack: list[object], opcode: pickletools.OpcodeInfo) -> list[object]:
    operands = []
    below_mark = len(opcode.stack_before)
    if pickletools.markobject in opcode.stack_before:
        below_mark = opcode.stack_before.index(pickletools.markobject)
        while (item := stack.pop()) is not _MARK:
            operands.append(item)
    operands.extend([stack.pop() for _ in range(below_mark)])
    return operands[::-1]


def _result(opcode: pickletools.OpcodeInfo, argument: object, operands: list[object]) -> object:
    if opcode.stack_after[0].name in _LITERALS:
        return argument
    match opcode.name, operands:
        case "EMPTY_DICT", _:
            return {}
        case "EMPTY_LIST" | "EMPTY_TUPLE" | "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3", _:
            return operands
        case "APPEND" | "APPENDS", [list(target), *items]:
            target.extend(items)
            return target
        case "SETITEM" | "SETITEMS", [dict(target), *items]:
            target.update(pair for pair in zip(items[::2], items[1::2], strict=True) if type(pair[0]) is str)
            return target
        case ("BUILD", [_, value]) | ("REDUCE", [_, [value]]):
            return value
    return _CONSTANTS.get(opcode.name)
