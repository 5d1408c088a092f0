"""Picks, from any number of logs, the results that each workload's total is made of."""

from collections.abc import Sequence
from dataclasses import dataclass

from runner.analysis.findings import Gap
from runner.analysis.grouping import grouped
from runner.analysis.job_nights import JobNight
from runner.analysis.nights import nights_of, run_gaps
from runner.analysis.select import Condition, tag_row
from runner.analysis.workload_rows import IS_PARTIAL, measured_on, use_rows, with_jobs_apart
from runner.logs.runs import Gathered, lost_shards
from runner.model.rows import Row
from runner.words import abbreviated, counted


@dataclass(frozen=True, slots=True)
class NewestUses:
    """The uses that count, and what there is to say of their choice."""

    rows: list[Row]
    gaps: list[Gap]
    notes: list[str]


@dataclass(frozen=True, slots=True)
class _Stream:
    """One job's workload on one model of device: its newest night, and the reruns after that."""

    job: str
    gaps: list[Gap]
    #: Why its totals are too low, though its logs are complete.
    omissions: list[str]
    rows: dict[tuple[object, ...], Row]

    def add(self, uses: Sequence[Row]) -> None:
        for row in uses:
            key = row.get("host"), row.get("device"), row["case_id"], row["label"]
            self.rows[key] = row | {IS_PARTIAL: bool(self.gaps or self.omissions)}


def newest_uses(
    gathered: Gathered[list[Row]], conditions: Sequence[Condition], apart: Sequence[str] = ()
) -> NewestUses:
    """Return each workload's uses from the newest night that has it, on each model of device.

    Rows that differ in one of the keys ``apart`` each have a newest night of their own.
    """
    results = {info.run_id: rows for info, rows in gathered.runs}
    nights = [
        job for night in nights_of(gathered.infos, gathered.submissions) for job in night.jobs
    ]

    def stream_of(row: Row) -> tuple[object, ...]:
        told_apart = (str(row.get(key)) for key in apart)
        return row["workload"], measured_on(row), *told_apart

    streams: dict[tuple[object, ...], _Stream] = {}
    count = 0
    for night in nights:
        uses = _uses_of(night, results, conditions)
        count += len(uses)
        gaps, lacks = _gaps_of(night), _omissions_of(night, apart)
        for key, members in grouped(uses, stream_of).items():
            if not night.is_rerun or (night.job, key) not in streams:
                streams[night.job, key] = _Stream(night.job, gaps, lacks, {})
            streams[night.job, key].add(members)
    by_job = grouped(streams.values(), lambda stream: stream.job)
    rows = with_jobs_apart(
        {job: [row for one in own for row in one.rows.values()] for job, own in by_job.items()}
    )
    notes = list(dict.fromkeys(text for one in streams.values() for text in one.omissions))
    if count > len(rows):
        older = counted(count - len(rows), "older result")
        notes.append(f"Each total comes from its newest run, which leaves out {older}.")
    distinct = {gap.text: gap for one in streams.values() for gap in one.gaps}
    return NewestUses(rows, list(distinct.values()), notes)


def _uses_of(
    night: JobNight, results: dict[str, list[Row]], conditions: Sequence[Condition]
) -> list[Row]:
    """Return the night's uses that match. Its shards go together, to show each sweep whole."""
    rows = [row | tag_row(run.tags) for run in night.runs for row in results[run.run_id]]
    name = next((run.job for run in night.runs if run.job), None)
    return [
        row for row in use_rows(rows, name) if all(condition.holds(row) for condition in conditions)
    ]


def _gaps_of(night: JobNight) -> list[Gap]:
    """Return what keeps a night's totals from being whole. One shard alone is never whole."""
    gaps = run_gaps(night.runs)
    if shards := lost_shards(night.runs):
        gaps.append(Gap(f"the totals of {night.job} lack the cases of {abbreviated(shards)}"))
    return gaps


def _omissions_of(night: JobNight, apart: Sequence[str]) -> list[str]:
    """Return why the totals of a night's complete logs are still too low."""
    texts = [text for run in night.runs for text in run.omissions]
    is_spread = any(run.distribute == "spread" and len(run.cards) > 1 for run in night.runs)
    is_sharded = any((run.shards or 1) > 1 for run in night.runs)
    by_device = {"device", "device_uuid"}.intersection(apart)
    if (is_spread and by_device) or (is_sharded and (by_device or {"host", "run_id"} & set(apart))):
        texts.append(
            f"{night.job} divides its cases among devices, so each device's total is only a part."
        )
    return texts
