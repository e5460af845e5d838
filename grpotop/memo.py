"""A cache decorator whose entries are freed together with the object that they were computed from."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

_Subject = TypeVar("_Subject")
_Rest = ParamSpec("_Rest")
_Result = TypeVar("_Result")
# The other arguments, such as the steps in view, can take endless values. So a subject's cache is cleared
# when it holds this many results. The limit is our own choice.
_MOST_RESULTS_PER_SUBJECT = 8


def remembered(
    function: Callable[Concatenate[_Subject, _Rest], _Result],
) -> Callable[Concatenate[_Subject, _Rest], _Result]:
    """Cache a function's results for as long as its first argument, such as a run or a series, is alive.

    A result must not refer to that argument, or neither of them would ever be freed.
    """
    results_by_subject: WeakKeyDictionary[_Subject, dict[object, _Result]] = WeakKeyDictionary()

    @wraps(function)
    def cached(subject: _Subject, /, *args: _Rest.args, **kwargs: _Rest.kwargs) -> _Result:
        results = results_by_subject.setdefault(subject, {})
        key = (args, *kwargs.items())
        # Another thread may clear the results at any moment, so testing with `in` first would be a race.
        with suppress(KeyError):
            return results[key]
        if len(results) >= _MOST_RESULTS_PER_SUBJECT:
            results.clear()
        result = function(subject, *args, **kwargs)
        results[key] = result
        return result

    return cached
