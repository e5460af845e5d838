"""Reads settings from `training_args.bin`, a zipped pickle, by scanning its opcodes without unpickling."""

import pickletools
import zipfile
import zlib
from typing import BinaryIO

from grpotop.parsing import Row

_MAX_PICKLE_BYTES = 1 << 20
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False}
_LITERALS = frozenset({"int", "int_or_bool", "float", "str", "bytes_or_str"})
_MARK = object()


def training_args(file: BinaryIO) -> Row:
    """Read all the arguments, including any secrets. Return {} if the file is damaged or half written."""
    try:
        with zipfile.ZipFile(file) as archive:
            pickles = [name for name in archive.namelist() if name.endswith("data.pkl")]
            fields = _plain_data(archive.open(pickles[0]).read(_MAX_PICKLE_BYTES))
    except (zipfile.BadZipFile, zlib.error, ValueError, LookupError, EOFError, RuntimeError):
        return {}
    return fields if isinstance(fields, dict) else {}


def _plain_data(pickled: bytes) -> object:
    """Simulate the pickle's stack machine, building only dicts, lists and literals.

    No class is imported or called. An object becomes the dict of its fields, and an enum becomes its value.
    """
    stack: list[object] = []
    memo: dict[object, object] = {}
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "STOP":
            break
        if opcode.name.endswith("PUT") or opcode.name == "MEMOIZE":
            memo_key = len(memo) if argument is None else argument
            memo[memo_key] = stack[-1]
        elif opcode.name.endswith("GET"):
            stack.append(memo[argument])
        elif opcode.name == "MARK":
            stack.append(_MARK)
        else:
            operands = _pop_operands(stack, opcode)
            stack.extend(_result(opcode, argument, operands) for _ in opcode.stack_after)
    return stack[-1]


def _pop_operands(stack: list[object], opcode: pickletools.OpcodeInfo) -> list[object]:
    """Pop an opcode's operands, and return them in the order in which they were pushed.

    An opcode such as SETITEMS takes everything above the last mark, and a fixed number of items below it.
    """
    operands = []
    count_below_mark = len(opcode.stack_before)
    if pickletools.markobject in opcode.stack_before:
        count_below_mark = opcode.stack_before.index(pickletools.markobject)
        while (item := stack.pop()) is not _MARK:
            operands.append(item)
    operands.extend([stack.pop() for _ in range(count_below_mark)])
    return operands[::-1]


def _result(opcode: pickletools.OpcodeInfo, argument: object, operands: list[object]) -> object:
    """Return what an opcode leaves on the stack, if that is plain data, and otherwise None."""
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
            pairs = zip(items[::2], items[1::2], strict=True)
            target.update({key: value for key, value in pairs if isinstance(key, str)})
            return target
        case ("BUILD", [_, value]) | ("REDUCE", [_, [value]]):
            return value
    return _CONSTANTS.get(opcode.name)
