"""``export --to bug-report``: all the cases that a variant made slower or broke, as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from runner import __version__
from runner.analysis.changes import with_causes
from runner.analysis.grouping import grouped
from runner.analysis.names import case_namer, device_name, model_name
from runner.analysis.variant_verdicts import VariantVerdict
from runner.analysis.variants import VariantComparison, compare_variants
from runner.cli.render import markdown_text, number
from runner.cli.terminal import printable, warn
from runner.errors import InputError
from runner.formats.base import Exported
from runner.formats.run_files import kernel_file_name
from runner.formats.slower_cases import commands_of, reproducing_files, sides_of
from runner.model.outcomes import status_text
from runner.words import abbreviated, counted, percent, quoted

#: The keys of a result that a case's table shows, if either side has them.
_DETAILS = (
    *("backend", "algorithm", "kernel", "grouping", "scale_layout"),
    *("tuning", "timer", "cache", "clock_mhz"),
)


def bug_report(source: Path, case_id: str | None, variant: str | None) -> Exported:
    """Return the report. Raises InputError if no case is confirmed slower, or broken."""
    comparison = compare_variants([source])
    for text in (*comparison.warnings, *(gap.text for gap in comparison.gaps)):
        warn(text)
    judged = _chosen(comparison, source, (case_id or "").strip().lower(), variant)
    cases = list(filter(_is_reported, judged))
    notes = []
    if others := sum(c.is_in_doubt or (c.is_fault and not _is_reported(c)) for c in judged):
        left_out = counted(others, "result is", "results are")
        notes.append(
            f"{left_out} inconclusive or faulty in another way; see compare --between variant"
        )
    if not cases:
        text = f"{source}: no case is confirmed slower, or broken, so there is nothing to report"
        raise InputError(with_causes(text, notes) + ".")
    groups = list(grouped(cases, _setting).values())
    parts: list[str] = []
    for count, group in enumerate(groups, 1):
        compared = [case for case in judged if _setting(case) == _setting(group[0])]
        parts += _report(group, compared, f"reproduce-{count}" if groups[1:] else "reproduce")
    return Exported("\n\n".join(parts) + "\n", notes=notes)


def _chosen(
    comparison: VariantComparison, source: Path, prefix: str, variant: str | None
) -> list[VariantVerdict]:
    later = list(dict.fromkeys(new for _, new in comparison.pairs))
    if variant is not None and variant not in later:
        raise InputError(
            f"{source}: {quoted(variant)} is not one of the variants that are compared with the "
            f"first. Choose from {', '.join(later)}."
        )
    cases = (case for case in comparison.verdicts if variant in (None, case.variant))
    return [case for case in cases if case.row["case_id"].startswith(prefix)]


def _is_reported(case: VariantVerdict) -> bool:
    """Return whether it is the new variant's doing, and reached that variant's library."""
    if not (case.base and case.new) or case.base["status"] != "ok":
        return False
    return case.verdict in ("slower", "broken") and case.new["status"] != "not_run"


def _setting(case: VariantVerdict) -> tuple[object, ...]:
    """Return what the cases under one heading share."""
    changes = tuple(case.installation_changes)
    return case.info.job, case.base_variant, case.variant, model_name(case.row), changes


def _report(
    cases: list[VariantVerdict], compared: Sequence[VariantVerdict], stem: str
) -> Iterator[str]:
    """Yield the paragraphs about two variants on one model of device, the worst case first."""
    cases = sorted(cases, key=lambda case: (case.verdict != "broken", -(case.ratio or 0)))
    by_case = list(grouped(cases, lambda case: case.row["case_id"]).values())
    first, total = cases[0], len({case.row["case_id"] for case in compared})
    what = " or ".join(sorted({case.verdict for case in cases}, reverse=True))
    yield "# " + markdown_text(
        f"{first.variant} against {first.base_variant} on {model_name(first.row)}: "
        f"{len(by_case):,} of {counted(total, 'case')} {what}"
    )
    devices = abbreviated(list(dict.fromkeys(device_name(case.row) for case in cases)))
    version = first.run.start_of(first.row).get("version", __version__)
    yield markdown_text(
        f"Measured by gemm-runner {version} on {str(first.row.get('timestamp'))[:10]}, on "
        f"{first.row.get('arch')} ({devices}). Both variants took turns on the same device. Each "
        "slowdown was confirmed in further rounds of fresh processes, whose times are given. "
        "Shapes are m x n x k, column-major."
    )
    yield from ("## Versions and variables", _installations(first))
    name = case_namer(case.row for case in cases)
    names = [name(own[0].row | {"variant": None}) for own in by_case]
    heading = ("Case", f"{first.base_variant} (us)", f"{first.variant} (us)", "Change", "Devices")
    yield from ("## Cases", _table(heading, map(_summary, names, by_case)))
    for title, own in zip(names, by_case, strict=True):
        yield from _details(title, own[0])
    yield from ("## To reproduce", "Save each file below under its name, and run:")
    yield _code(
        "sh",
        f"gemm-runner run {stem}.yaml -o {stem}.jsonl\n"
        f"gemm-runner compare {stem}.jsonl --between variant",
    )
    for backend in dict.fromkeys(case.row["backend"] for case in cases):
        if file := kernel_file_name(backend):
            yield markdown_text(f"The job also needs {file} beside it, and runs that code.")
    for file, text in reproducing_files([own[0] for own in by_case], stem).items():
        yield from (f"`{file}`:", _code(file.rpartition(".")[2], text))


def _installations(case: VariantVerdict) -> str:
    base, new = (case.run.libraries(row) | row["variables"] for row in sides_of(case))
    rows = ([name, base.get(name, ""), new.get(name, "")] for name in base | new)
    return _table(("", case.base_variant, case.variant), rows)


def _summary(name: str, on_devices: Sequence[VariantVerdict]) -> list[str]:
    """Return a case's row, with the figures of its worst device."""
    worst = on_devices[0]
    change = percent(worst.ratio) if worst.ratio else worst.verdict
    times = number(worst.base_time_us), number(worst.new_time_us)
    return [name, *times, change, str(len(on_devices))]


def _details(title: str, case: VariantVerdict) -> Iterator[str]:
    """Yield a case's paragraphs: what ran on each side, and the benches' commands."""
    yield f"### {markdown_text(title)}"
    yield markdown_text(f"Case {case.row['case_id']} on {device_name(case.row)}: {case.reason}.")
    sides = sides_of(case)
    rows = [["status", *map(status_text, sides)]]
    for key in _DETAILS:
        if any(row.get(key) is not None for row in sides):
            rows.append([key, *("" if row.get(key) is None else str(row[key]) for row in sides)])
    if case.rounds:
        repeats = (case.run.repeats_of(row).times_us for row in sides)
        rows.append(["rounds (us)", *(", ".join(number(us) or "-" for us in r) for r in repeats)])
    yield _table(("", case.base_variant, case.variant), rows)
    lines = []
    for variant, command in commands_of(case).items():
        comment = printable(with_causes(variant, command.notes)).replace("\n", " ")
        lines += [f"# {comment}", command.text.rstrip("\n")]
    if lines:
        yield _code("sh", "\n".join(lines))


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [map(markdown_text, heading), ["---"] * len(heading)]
    lines += [map(markdown_text, row) for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _code(language: str, text: str) -> str:
    """Return a code block whose fence is longer than any run of backticks in it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
