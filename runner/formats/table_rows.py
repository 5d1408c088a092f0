"""Picks the tuning rows that a library's own file can hold, and says why it lacks the others."""

from collections.abc import Sequence

from runner.errors import InputError
from runner.formats.base import Destination, LeftOut
from runner.formats.builds import hipblaslt_build, revision_of, rocblas_build, version_of
from runner.formats.vocabulary import Vocabulary, settings_text
from runner.model.case import CASE_ID, Case, search_limits
from runner.model.problem import Problem
from runner.model.tuning import TunedRow

_BUILD_NAMES = {"hipblaslt": hipblaslt_build, "rocblas": rocblas_build}


def rows_for(
    rows: Sequence[TunedRow], backends: Sequence[str], vocabulary: Vocabulary, to: Destination
) -> tuple[list[TunedRow], LeftOut]:
    """Return the rows that name a kernel of these backends for the destination, and the others.

    Raises InputError if there are several architectures or builds, and the user has chosen none.
    """
    ours = [row for row in rows if row.backend in backends]
    arch = to.arch or _only({row.arch for row in ours}, "architectures", "--arch")
    ours = [row for row in ours if row.arch in (arch, None)]
    if not to.libraries:
        for backend in backends:
            builds = {row.library for row in ours if row.backend == backend}
            _only(builds, f"builds of {backend}", "--library")
    kept: dict[Problem, TunedRow] = {}
    left_out = []
    for row in rows:
        reason = _why_foreign(row, backends, arch, to.libraries) or _why_unwritable(row, vocabulary)
        if reason:
            left_out.append((row.problem, reason))
            continue
        if row.problem in kept:
            left_out.append((row.problem, "a later row has the same problem"))
        kept[row.problem] = row
    return list(kept.values()), left_out


def _why_foreign(
    row: TunedRow, backends: Sequence[str], arch: str | None, builds: Sequence[str]
) -> str | None:
    """Return why the row is for another library, device or build, or None if it is not."""
    if row.backend not in backends:
        return f"the choice is {row.backend}, and this file holds {' and '.join(backends)}"
    if row.arch not in (arch, None):
        return f"it was tuned on {row.arch}, not {arch}"
    if builds and not any(_same_build(row, build) for build in builds):
        return (
            f"it is stale: it was tuned with {row.backend} {row.library}, "
            "and an index is valid for one build only"
        )
    return None


def _why_unwritable(row: TunedRow, vocabulary: Vocabulary) -> str | None:
    """Return why the file cannot say the row's problem or its choice, or None if it can."""
    if unknown := vocabulary.unknown_part(row.problem):
        return f"the file has no way to say {unknown}"
    if limits := CASE_ID.later_settings(Case(row.problem, **search_limits(row))):
        return f"it was tuned with {settings_text(limits)}, which the file has no way to say"
    if row.n_batch not in (None, row.problem.n):
        return f"the choice splits n into batches of {row.n_batch}"
    if not isinstance(row.algorithm, int):
        return "the choice is the library's default, which needs no entry"
    return None


def _only(values: set[str | None], what: str, flag: str) -> str | None:
    """Return the one known value, if any. Raises InputError if there are several."""
    known = sorted(value for value in values if value)
    if len(known) > 1:
        raise InputError(
            f"the table has rows for several {what}: {', '.join(known)}. Choose one with {flag}."
        )
    return known[0] if known else None


def _same_build(row: TunedRow, stated: str) -> bool:
    """Return whether the row was tuned with this build. One that names no build is taken to be."""
    if row.library is None:
        return True
    build = _BUILD_NAMES[row.backend](stated)
    if build == row.library:
        return True
    mine, theirs = version_of(row.library), version_of(build)
    if mine and theirs:
        return mine == theirs and None in (revision_of(row.library), revision_of(build))
    return revision_of(row.library) == revision_of(build)


class Keys:
    """The keys of a file's entries. A key says less than a problem, so rows can share one."""

    def __init__(self, left_out: LeftOut) -> None:
        self._owners: dict[object, TunedRow] = {}
        self._left_out = left_out

    def claim(self, key: object, row: TunedRow) -> bool:
        """Return whether the row is the first with this key. If not, list it as left out."""
        owner = self._owners.setdefault(key, row)
        if owner is not row:
            reason = "the file cannot tell it from an earlier row, whose kernel it will get"
            self._left_out.append((row.problem, reason))
        return owner is row
