"""Keeps a library from loading slow parts that grpotop never uses."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def stubbed_modules(stubs: Mapping[str, Any]) -> Iterator[None]:
    """Stand in for some modules while a library is imported, unless they are loaded already.

    A stub of None makes the import of that module fail, so the library must be able to do without it.
    """
    needed_stubs = {name: stub for name, stub in stubs.items() if name not in sys.modules}
    sys.modules.update(needed_stubs)
    try:
        yield
    finally:
        for name in needed_stubs:
            del sys.modules[name]
