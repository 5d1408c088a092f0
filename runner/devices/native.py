"""Calls C libraries through ctypes, with declared argument types and checked statuses."""

import ctypes
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

from runner.errors import NativeError, OutOfMemoryError, UnsupportedError

#: One letter an argument: an address, or an integer of 32 or 64 bits, signed or not.
_ARGUMENTS = {
    "p": ctypes.c_void_p,
    "i": ctypes.c_int32,
    "u": ctypes.c_uint32,
    "q": ctypes.c_int64,
    "z": ctypes.c_uint64,
}
_RANGES = {"i": (-(2**31), 2**31), "u": (0, 2**32), "q": (-(2**63), 2**63), "z": (0, 2**64)}


class Library:
    """A C library whose functions return 0, or a status that ``statuses`` names.

    A ``signature`` has a letter of ``_ARGUMENTS`` for each argument. A status in ``unsupported`` or
    ``out_of_memory`` raises that error, and any other NativeError. ``hints`` adds advice to a
    status's message.
    """

    def __init__(
        self,
        handle: ctypes.CDLL,
        statuses: Mapping[int, str],
        unsupported: Collection[int] = (),
        out_of_memory: Collection[int] = (),
        hints: Mapping[int, str] | None = None,
    ) -> None:
        self.handle = handle
        self._statuses, self._hints = statuses, hints or {}
        self._errors: dict[int, type[Exception]] = {
            **dict.fromkeys(unsupported, UnsupportedError),
            **dict.fromkeys(out_of_memory, OutOfMemoryError),
        }

    def has(self, name: str) -> bool:
        return hasattr(self.handle, name)

    def status(self, name: str, signature: str, *arguments: Any) -> int:
        """Call a function and return its status, for a caller that expects others than 0."""
        return int(self._function(name, signature, arguments)(*arguments))

    def call(self, name: str, signature: str, *arguments: Any) -> None:
        """Call a function, and raise unless it returns 0."""
        self.check(name, self.status(name, signature, *arguments))

    def create(self, name: str, signature: str, *arguments: Any) -> int:
        """Call a function whose first argument receives a handle, and return that handle."""
        handle = ctypes.c_void_p()
        self.call(name, "p" + signature, ctypes.byref(handle), *arguments)
        return handle.value or 0

    def bind(self, name: str, signature: str, *arguments: Any) -> Callable[[], None]:
        """Return the call as a function, to be made later. It keeps the arguments alive."""
        return partial(self._launch, name, self._function(name, signature, arguments), arguments)

    def bind_each(
        self, name: str, signature: str, calls: Sequence[tuple[Any, ...]]
    ) -> list[Callable[[], None]]:
        """Return :meth:`bind` of each of these arguments, which differ only in their addresses."""
        function = self._function(name, signature, calls[0])
        return [partial(self._launch, name, function, arguments) for arguments in calls]

    def _launch(self, name: str, function: Any, arguments: tuple[Any, ...]) -> None:
        if status := function(*arguments):
            self.check(name, status)

    def check(self, name: str, status: int) -> None:
        """Raise the error for a status that is not 0."""
        if status:
            meaning = self._statuses.get(status, "an unknown status")
            text = f"{name} returned {meaning} ({status}){self._hints.get(status, '')}"
            if status in self._errors:
                raise self._errors[status](text)
            error = NativeError(text)
            error.status = status
            raise error

    def _function(self, name: str, signature: str, arguments: tuple[Any, ...]) -> Any:
        if len(arguments) != len(signature):
            raise ValueError(f"{name} takes {len(signature)} arguments, not {len(arguments)}")
        for place, least, limit in _integer_ranges(signature):
            if not least <= arguments[place] < limit:
                raise UnsupportedError(f"{arguments[place]} is too large for {name}")
        try:
            function = getattr(self.handle, name)
        except AttributeError:
            raise UnsupportedError(f"this library has no {name}; it needs a newer one") from None
        if function.argtypes is None:
            function.argtypes = [_ARGUMENTS[letter] for letter in signature]
        return function


@cache
def _integer_ranges(signature: str) -> list[tuple[int, int, int]]:
    """Return the place and the range of each integer. ctypes would silently wrap a larger one."""
    return [(place, *_RANGES[letter]) for place, letter in enumerate(signature) if letter != "p"]
