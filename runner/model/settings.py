"""What is known about each field of ``Problem`` and ``Case``, declared on the field itself.

Ids, job keys, log keys and the history cache are all derived from these declarations. A field
that says nothing more than its type and default is a setting like any other: it is part of the
id, and has its own name in jobs and logs.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable
from dataclasses import MISSING, dataclass, field, fields
from operator import attrgetter
from typing import Any

from runner.errors import InputError
from runner.words import quoted


class SettingError(InputError):
    """A setting is unknown, or contradicts another. ``key`` names the one to change."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


@dataclass(frozen=True, slots=True)
class Setting:
    """One field. All but the first two of these may be given to :func:`setting`."""

    name: str
    default: Any
    #: Its key in a job file.
    job_key: str
    #: For a setting that only describes a case: gives its value where repeats of a case are joined.
    joined_by: Callable[[list[Any]], Any] | None = None
    #: The names that it may hold. Any other is refused.
    choices: Collection[str | None] | None = None
    #: For a problem's setting: ``size``, ``storage`` or ``scalar``.
    group: str | None = None
    #: The planner or a tuning table may choose it, so logs hold both the request and the choice.
    planned: bool = False
    #: It limits which algorithms may run, so a tuning row records it too.
    limits_search: bool = False
    #: For such a limit: True only allows more, so a row tuned without it suits a case with it.
    #: Any other limit must be equal in the row and the case.
    is_permission: bool = False
    #: It is part of the method of measuring, so times that differ in it are never compared.
    method: bool = False

    @property
    def identity(self) -> bool:
        """Whether two cases that differ in it are different cases, with different ids."""
        return self.joined_by is None


def setting(default: Any = MISSING, **facts: Any) -> Any:
    """Declare a dataclass field with some of :class:`Setting`'s facts."""
    return field(default=default, metadata=facts)


def settings_of(kind: Any) -> tuple[Setting, ...]:
    """Return the settings of ``Problem`` or ``Case``, in the order of its fields."""
    return tuple(
        Setting(each.name, each.default, **{"job_key": each.name, **each.metadata})
        for each in fields(kind)
    )


def check_choices(value: object, settings: Iterable[Setting]) -> None:
    """Raise SettingError if one of these settings holds a name that is not among its choices."""
    for each in settings:
        name = getattr(value, each.name)
        if each.choices is not None and name not in each.choices:
            known = ", ".join(filter(None, each.choices))
            raise SettingError(
                each.job_key, f"this gemm-runner has no {each.name} {quoted(name)}; it has {known}"
            )


class IdRule:
    """Makes the id of a problem or a case. Ids are stored, so this text must never change.

    The hashed text is the values that format 1 had, and then `` key=value`` for each later setting
    that is not at its default. So a new setting leaves every existing id as it was.
    """

    def __init__(self, settings: Iterable[Setting], format_1: str) -> None:
        """Take the settings, and the attributes that format 1 hashes, in their order."""
        self._format_1_values = attrgetter(*format_1.split())
        early = {path.partition(".")[0] for path in format_1.split()}
        later = (each for each in settings if each.identity and each.name not in early)
        self._later = sorted(later, key=attrgetter("name"))
        #: The default of each later setting. A log that lacks its key ran with that default.
        self.later_defaults = {each.name: each.default for each in self._later}

    def id_of(self, value: object) -> str:
        words = list(map(str, self._format_1_values(value)))
        words += [f"{key}={each}" for key, each in self.later_settings(value).items()]
        return short_hash(" ".join(words))

    def later_settings(self, value: object) -> dict[str, Any]:
        """Return the settings that format 1 did not have and that are not at their default."""
        return off_default(value, self._later)


def off_default(value: object, settings: Iterable[Setting]) -> dict[str, Any]:
    """Return those of the settings that are not at their default, by name."""
    return {
        each.name: getattr(value, each.name)
        for each in settings
        if getattr(value, each.name) != each.default
    }


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
