"""``compare`` of a folder: the fleet's assessment, laid out case by case."""

import math
from collections.abc import Sequence
from dataclasses import replace

from runner import stats
from runner.analysis.changes import shared_changes, what_changed
from runner.analysis.comparison import Comparison, sensitivity_of
from runner.analysis.fleet import Fleet
from runner.analysis.grouping import grouped
from runner.analysis.levels import Reading
from runner.analysis.missing import NO_RESULT
from runner.analysis.names import device_name
from runner.analysis.pairing import method_difference
from runner.analysis.series import Series, only
from runner.analysis.verdicts import CaseVerdict, Shift, remark_on, rounded
from runner.model.outcomes import FAILURES, outcome_text, status_text


def against_history(fleet: Fleet, threshold: float | None = None) -> Comparison:
    """Return a verdict for each newest result, with the assessment's own findings and gaps."""
    evidence = fleet.evidence
    pooled = {one: whole for whole, own in evidence.speeds.members.items() for one in own}
    verdicts = [
        _current(one, pooled.get(one), fleet)
        for one in evidence.current
        if evidence.state.is_shown(one)
    ]
    verdicts += _missing(fleet)
    shifts = [
        Shift(shift.members[0], math.exp(shift.reading.change), len(shift.members), ())
        for shift in evidence.speeds.shifts
        if shift.members[0] not in evidence.state.stale and not shift.members[0].pooled_devices
        if any(map(evidence.state.is_shown, shift.members))
        if shift.reading.is_slower or shift.reading.change < -shift.reading.limit
    ]
    overall = sensitivity_of(verdicts, threshold)
    nights = len(evidence.earlier), 1
    return Comparison(
        verdicts, overall, shifts, fleet.findings, fleet.gaps, fleet.warnings, *nights, fleet
    )


def _current(one: Series, pooled: Series | None, fleet: Fleet) -> CaseVerdict:
    state, readings = fleet.evidence.state, fleet.evidence.speeds.readings
    parts = state.earlier.get(one, ())
    before = max(parts, key=lambda part: part.last_night, default=None)
    passed = next((part for part in parts if part.ok), None)
    how = "uuid" if one.row["device_uuid"] else "host"
    if not one.ok:
        case = CaseVerdict(one, _untimed(one, fleet), status_text(one.row), paired_by=how)
        return replace(case, base_time_us=passed.row["time_us"]) if passed else case
    if not math.isnan(readings[one].change):
        case = _timed(one, readings[one], how)
    elif passed:
        reason = method_difference(passed.row, one.row)
        case = CaseVerdict(one, "incomparable", reason, base_time_us=passed.row["time_us"])
    elif pooled and not math.isnan(readings[pooled].change):
        # A device with no history is compared with the normal of its model.
        reading = readings[pooled]
        change = math.log(one.times_us[one.last_night]) - reading.normal
        noise = math.hypot(reading.noise, stats.DEVICE_NOISE)
        limit = max(reading.limit, stats.errors_needed(1) * noise)
        case = _timed(one, reading._replace(change=change, noise=noise, limit=limit), "model")
    else:
        case = CaseVerdict(one, "new")
    case = replace(case, new_time_us=one.times_us[one.last_night])
    is_first_pass = before and not before.ok and state.began(one) == one.last_night
    if before and is_first_pass and case.verdict != "slower":
        case = replace(case, verdict="fixed", reason=f"previously {outcome_text(before.row)}")
    remark = remark_on(one)
    return replace(case, reason=remark) if remark else case


def _untimed(one: Series, fleet: Fleet) -> str:
    """Return the verdict on a result that is not ok."""
    state = fleet.evidence.state
    if one.row["status"] in FAILURES:
        return "missing" if one.row["status"] == "not_run" else "broken"
    if one in state.earlier and state.began(one) > state.accepted:
        return "broken"
    return "same" if len(one.times_us) > 1 or one in state.earlier else "new"


def _timed(one: Series, reading: Reading, paired_by: str) -> CaseVerdict:
    level = stats.Level(reading.normal, reading.noise or None, max(reading.nights, 1))
    if reading.is_slower:
        verdict = "slower"
    elif reading.change < -reading.limit:
        verdict = "faster"
    else:
        verdict = "unsure" if abs(reading.change) > stats.unsure_limit(level, 1) else "same"
    return CaseVerdict(
        one,
        verdict,
        ratio=rounded(math.exp(reading.change)),
        base_time_us=rounded(math.exp(reading.normal)),
        base_runs=reading.nights,
        noise=level.noise,
        detectable=math.expm1(reading.limit),
        paired_by=paired_by,
    )


def _missing(fleet: Fleet) -> list[CaseVerdict]:
    """Return the results that a finding or a gap says should have been measured again."""
    hosts = {*fleet.silent, *(gap.run.host for gap in fleet.gaps if gap.run)}
    short = {each.host for each in fleet.faults if each.kind == "hardware" and not each.devices}
    devices = {name for each in fleet.faults if each.kind == "missing" for name in each.devices}
    state = fleet.evidence.state
    stale = (one for one in state.series if one in state.stale and state.is_shown(one))
    absent = [one for one in stale if one.row["host"] in hosts or device_name(one.row) in devices]
    absent += [one for one in only(state.lost, state.where) if one.row["host"] in short]
    return [
        CaseVerdict(one, "missing", NO_RESULT, base_time_us=one.row["time_us"])
        for one in absent
        if one.row["status"] != "unsupported"
    ]


def with_changes(comparison: Comparison) -> Comparison:
    """Return it with what else has changed for each case. The history must still be open.

    That is since the result before or, for a slower case, since it was last normal.
    """
    assert comparison.fleet
    state, readings = comparison.fleet.evidence.state, comparison.fleet.evidence.speeds.readings
    wanted = {}
    for case in comparison.verdicts:
        one = case.series
        if case.reason == NO_RESULT:
            continue
        if not one.ok:
            night = state.began(one)
        else:
            night = readings[one].since if readings[one].is_slower else one.last_night
        wanted[one] = state.result_before(one, night)
    results = state.history.results_at(state.nights, filter(None, wanted.values()))
    verdicts = []
    for case in comparison.verdicts:
        if key := wanted.get(case.series):
            old, old_run = results[key]
            case = replace(
                case, changes=what_changed(old, case.series.row, old_run, case.series.run)
            )
        verdicts.append(case)
    return replace(comparison, verdicts=verdicts, shifts=_explained(comparison.shifts, verdicts))


def _explained(shifts: Sequence[Shift], verdicts: Sequence[CaseVerdict]) -> list[Shift]:
    timed = grouped((case for case in verdicts if case.ratio), lambda case: case.series.place)
    return [
        replace(shift, changes=shared_changes([case.changes for case in timed[shift.series.place]]))
        for shift in shifts
        if shift.series.place in timed
    ]
