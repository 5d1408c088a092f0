"""Checks a job's ``variants`` for what its schema cannot say."""

from runner.jobs.mistakes import Mistakes
from runner.jobs.validate import INVALID, Settings
from runner.model.variables import CHOOSES_DEVICES
from runner.words import counted, quoted


def check_variants(top: Settings, mistakes: Mistakes) -> None:
    """Report too few variants, names that are alike, and variables that choose devices."""
    given = top.get("variants", INVALID)
    if given is INVALID:
        return
    if len(given) < 2:
        mistakes.add(
            top.place_of("variants"),
            f"variants: found {counted(len(given), 'variant')}, and a comparison needs two. "
            "`default: {}` adds the job as it is",
        )
    seen: dict[str, str] = {}
    for name, variant in given.items():
        # --where ignores case.
        if (first := seen.setdefault(name.lower(), name)) != name:
            mistakes.add(
                given.place_of(name),
                f"the variants {quoted(first)} and {quoted(name)} differ only in case; rename one",
            )
        if variant is INVALID or variant.get("env", INVALID) is INVALID:
            continue
        for variable in filter(CHOOSES_DEVICES.fullmatch, variant["env"]):
            mistakes.add(
                variant["env"].place_of(variable),
                f"{variable} could put the variants on different devices; "
                "move it to the job's own env, or use devices",
            )
