"""A night's patterns: one device bad at all cases is hardware, and all bad at one software."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from runner import stats
from runner.analysis.names import case_namer, date_name, device_name, model_name, natural, slower_by
from runner.analysis.nights import Night
from runner.analysis.pairing import Pair, pair_up
from runner.analysis.series import Series, grouped, merged, model_of, place_of
from runner.analysis.verdicts import judge
from runner.model.naming import case_name
from runner.model.outcomes import FAILURES, is_finding, status_text
from runner.model.rows import Row
from runner.words import abbreviated, counted

#: One case on one device must be this much slower than on its peers to be worth a remark.
_LONE_CASE_RATIO = 1.25


def finding(kind: str, text: str, row: Row | None = None, series: Series | None = None) -> Row:
    """``row`` says which device it concerns, and ``series`` which case shows it."""
    return {
        "kind": kind,
        "text": text,
        "host": row.get("host") if row else None,
        "device": row.get("device") if row else None,
        "case_id": series.row["case_id"] if series else None,
        "log": series.run.path if series and series.run else row.get("log") if row else None,
    }


def peer_key(series: Series) -> tuple[object, ...]:
    return model_of(series.row), series.row["case_id"], series.row["timer"]


def slow_devices(devices: Sequence[Row]) -> Iterator[Row]:
    for device in devices:
        if not device["outlier"]:
            continue
        peers = [d for d in devices if model_of(d) == model_of(device) and not d["outlier"]]
        text = (
            f"{device_name(device)} is {slower_by(device['ratio'])} than its "
            f"{counted(device['peers'] - 1, 'peer')} across {counted(device['compared'], 'case')}"
        )
        clocks = [peer["clock_mhz"] for peer in peers if peer["clock_mhz"]]
        if clocks and device["clock_mhz"] and device["clock_mhz"] < 0.98 * median(clocks):
            text += f"; clock {device['clock_mhz']:.0f} MHz against {median(clocks):.0f}"
        if device["throttled"]:
            text += f"; throttled in {counted(device['throttled'], 'case')}"
        if peers and device["driver"] not in {peer["driver"] for peer in peers}:
            text += f"; driver {device['driver']} against {peers[0]['driver']}"
        yield finding("hardware", text, device)


def failures(series: Sequence[Series]) -> Iterator[Row]:
    """Wrong answers, crashes and missed floors, blamed on the device where its peers passed."""
    name = case_namer(one.row for one in series)
    lone = []
    for peers in grouped(series, lambda s: (model_of(s.row), s.row["case_id"])).values():
        bad = [peer for peer in peers if is_finding(peer.row)]
        if 2 * len(bad) <= len(peers):
            lone += bad
        elif len(peers) == 1:
            where = f"{name(bad[0].row)} on {device_name(bad[0].row)}"
            yield finding("failure", f"{where}: {status_text(bad[0].row)}", bad[0].row, bad[0])
        else:
            where = f"{name(bad[0].row)} on {len(bad)} of {len(peers)} devices"
            yield finding("software", f"{where}: {status_text(bad[0].row)}", series=bad[0])
    for bad in grouped(lone, lambda s: place_of(s.row)).values():
        first = min(bad, key=lambda s: (s.row["status"] != "wrong", s.row["status"] == "not_run"))
        kinds = Counter("under_floor" if s.ok else s.row["status"] for s in bad)
        text = (
            f"{device_name(first.row)} fails where its peers pass "
            f"({', '.join(f'{count} {kind}' for kind, count in kinds.items())}). "
            f"{name(first.row)}: {status_text(first.row)}"
        )
        yield finding("hardware", text, first.row, first)


def no_longer_supported(past: Sequence[Series], tonight: Sequence[Series]) -> Iterator[Row]:
    """Cases that a library or a device refuses tonight, and ran the last time."""

    def key(series: Series) -> tuple[object, ...]:
        return place_of(series.row), series.row["case_id"]

    ran = {key(one): one.ok for one in sorted(past, key=lambda one: one.last_night)}
    lost = [one for one in tonight if one.row["status"] == "unsupported" and ran.get(key(one))]
    for peers in grouped(lost, lambda one: one.row["case_id"]).values():
        where = f"{case_name(peers[0].row)} no longer runs on {counted(len(peers), 'device')}"
        yield finding("software", f"{where}: {peers[0].row['reason']}", series=peers[0])


def new_fallbacks(past: Sequence[Series], tonight: Sequence[Series]) -> Iterator[Row]:
    """Devices whose first library has no kernel for cases that it ran before, or runs on peers."""

    def fell_back(series: Series) -> bool:
        return "fallback" in (series.row["flags"] or ())

    last = {(place_of(s.row), peer_key(s)): s for s in sorted(past, key=lambda s: s.last_night)}
    ran = [one for one in tonight if one.ok]
    usual = {peer_key(one) for one in ran if not fell_back(one)}
    lost = []
    for one in filter(fell_back, ran):
        before = last.get((place_of(one.row), peer_key(one)))
        if peer_key(one) in usual or (before and not fell_back(before)):
            lost.append(one)
    for own in grouped(lost, lambda one: place_of(one.row)).values():
        text = (
            f"{device_name(own[0].row)} fell back on {own[0].row['backend']} for "
            f"{counted(len(own), 'case')}: the usual library has no kernel for them there, "
            "though it had before or has on like devices"
        )
        yield finding("software", text, own[0].row, own[0])


def other_libraries(tonight: Sequence[Series]) -> Iterator[Row]:
    """Devices that ran cases with another backend than most peers, and so are not compared."""
    odd = []
    for peers in grouped((one for one in tonight if one.ok), peer_key).values():
        usual = Counter(peer.row["backend"] for peer in peers).most_common(1)[0][0]
        odd += [peer for peer in peers if peer.row["backend"] != usual]
    for own in grouped(odd, lambda one: place_of(one.row)).values():
        text = (
            f"{device_name(own[0].row)} ran {counted(len(own), 'case')} with another backend than "
            "its peers did, and is not held against them there"
        )
        yield finding("unjudged", text, own[0].row, own[0])


def passing_crashes(tonight: Sequence[Series]) -> Iterator[Row]:
    for own in grouped(tonight, lambda one: place_of(one.row)).values():
        retried = any("retried" in (one.row["flags"] or ()) for one in own)
        if retried and not any(one.row["status"] in FAILURES for one in own):
            text = f"{device_name(own[0].row)} lost a worker to a fault that no case repeated"
            yield finding("retried", text, own[0].row)


def slow_everywhere(past: Sequence[Series], tonight: Sequence[Series]) -> Iterator[Row]:
    """Cases whose median over the devices is slower than on earlier nights."""
    before, now = _medians(past), _medians(tonight)
    pairs = [pair for pair in pair_up(list(before), list(now)) if pair.base]
    rows, shifts = judge(pairs, None)
    name = case_namer(series.row for series in tonight)
    slow = {shift["device_uuid"]: shift for shift in shifts if shift["ratio"] > 1}
    for model, shift in slow.items():
        count = max(n for series, n in now.items() if series.row["device_uuid"] == model)
        text = f"{model} as a whole is {slower_by(shift['ratio'])} than on earlier nights"
        yield finding(_blame(count), "; ".join([text, *shift["changes"]]))
    for pair, row in zip(pairs, rows, strict=True):
        shift = slow.get(row["device_uuid"], {"ratio": 0})
        if row["verdict"] == "slower" and row["ratio"] > shift["ratio"] * (1 + row["detectable"]):
            yield _slow_case(pair, row, name(pair.new.row), now[pair.new])


def _slow_case(pair: Pair, row: Row, name: str, devices: int) -> Row:
    text = f"{name} is {slower_by(row['ratio'])} than on earlier nights"
    text += f", in the median of {devices} devices" * (devices > 1)
    return finding(_blame(devices), "; ".join([text, *row["changes"]]), series=pair.new)


def _blame(devices: int) -> str:
    """With one or two devices, a slowdown of the median may be either's hardware."""
    return "software" if devices > 2 else "slowdown"


def _medians(series: Sequence[Series]) -> dict[Series, int]:
    """Each model as if it were one device, with how many devices stand behind each case."""
    pooled = {}
    for peers in grouped((one for one in series if one.ok), peer_key).values():
        whole = merged(peers)
        # The device in the middle speaks for the others about kernels and clocks.
        newest = [peer for peer in peers if peer.last_night == whole.last_night]
        middle = sorted(newest, key=lambda peer: peer.row["time_us"])[len(newest) // 2]
        place = {"host": None, "device": None, "device_uuid": model_name(middle.row)}
        pooled[replace(whole, row=middle.row | place, run=middle.run)] = len(peers)
    return pooled


def confirmed_regressions(tonight: Night) -> Iterator[Row]:
    for run in tonight.runs:
        for line in run.regressions:
            text = f"{run.host}, confirmed by repeats: {line}"
            yield finding("regression", text, {"host": run.host, "log": run.path})


def silent_hosts(earlier: Sequence[Night], tonight: Night) -> Iterator[Row]:
    """Hosts that ran tonight's job before and not now, and hosts that have lost a device."""
    jobs = {run.job for run in tonight.runs if run.records}
    present = grouped(tonight.runs, lambda run: run.host)
    last = {
        host: runs
        for night in earlier
        for host, runs in grouped(
            # Shards land on whichever hosts are free.
            (run for run in night.runs if not run.shards and (run.job in jobs or not jobs)),
            lambda run: run.host,
        ).items()
    }
    for host in sorted(filter(None, last), key=natural):
        runs = last[host]
        had, has = (len({d for r in rs for d in r.devices}) for rs in (runs, present.get(host, [])))
        if host not in present and host not in tonight.silent:
            text = f"{host} last reported at {date_name(runs[-1].ended)} UTC"
            yield finding("silent", text, {"host": host})
        elif has < had and all(run.complete for run in present.get(host, ())) and has:
            text = f"{host} reported {counted(has, 'device')}, and {had} the time before"
            yield finding("hardware", text, {"host": host})


def slow_cases(ratios: dict[Series, float], devices: Sequence[Row]) -> Iterator[Row]:
    """Devices that are fine on the whole, but far behind their peers on some cases."""
    sound = {place_of(d) for d in devices if not d["outlier"] and d["peers"] > 2}
    slow = []
    for peers in grouped(ratios, peer_key).values():
        limit = max(_LONE_CASE_RATIO, 1 + 6 * stats.robust_deviation([ratios[p] for p in peers]))
        slow += [peer for peer in peers if ratios[peer] > limit and place_of(peer.row) in sound]
    for members in grouped(slow, lambda series: place_of(series.row)).values():
        worst = max(members, key=ratios.__getitem__)
        text = (
            f"{device_name(worst.row)} is far behind its peers on {counted(len(members), 'case')} "
            f"only; {case_name(worst.row)} is {slower_by(ratios[worst])}"
        )
        yield finding("slow_case", text, worst.row, worst)


def odd_digests(series: Sequence[Series]) -> Iterator[Row]:
    """Like devices that ran one kernel on one seed should give the same bits."""

    def computation(one: Series) -> tuple[object, ...]:
        keys = ("backend", "library", "algorithm", "kernel", "n_batch")
        return *peer_key(one), one.run and one.run.seed, *(one.row[key] for key in keys)

    odd, unsteady = [], []
    exact = (one for one in series if one.ok and one.row["digest"] and not one.row["atomics"])
    for peers in grouped(exact, computation).values():
        usual, count = Counter(peer.row["digest"] for peer in peers).most_common(1)[0]
        if 2 * count > len(peers):
            odd += [peer for peer in peers if peer.row["digest"] != usual]
        else:
            unsteady.append(peers[0])
    for members in grouped(odd, lambda one: place_of(one.row)).values():
        text = (
            f"{device_name(members[0].row)} gave other output bits than its peers, with the same "
            f"kernel and seed, though within tolerance: "
            f"{abbreviated([case_name(one.row) for one in members], 3)}"
        )
        yield finding("digest", text, members[0].row, members[0])
    if unsteady:
        cases = abbreviated([case_name(one.row) for one in unsteady], 3)
        text = (
            "like devices disagree on the output bits, with the same kernel and seed, so the "
            f"kernel may not be deterministic: {cases}"
        )
        yield finding("digest", text, series=unsteady[0])
