"""Puts the verdict, the data, the style and the scripts into one HTML file."""

import base64
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import jinja2

from runner import __version__
from runner.analysis.fleet import FEWEST_DEVICES
from runner.analysis.names import date_name, model_name
from runner.analysis.series import grouped
from runner.analysis.store.history import History
from runner.analysis.summaries import age_line
from runner.analysis.verdicts import REGRESSIONS
from runner.errors import ExitCode
from runner.model.outcomes import is_finding
from runner.model.rows import Row
from runner.report.data import page_data
from runner.report.findings import Finding, exit_code_of, findings_of, headline, unconfirmed
from runner.report.study import Study, study
from runner.words import abbreviated, counted

_FOLDER = Path(__file__).parent
_SCRIPTS = ("elements.js", "charts.js", "heatmap.js", "sections.js")
_MOST_FINDINGS = 200


@dataclass(frozen=True, slots=True)
class Page:
    html: bytes
    headline: str
    #: What the newest night lacks.
    gaps: list[str]
    exit_code: ExitCode


def render(
    history: History, logs: list[str], title: str | None = None, max_age_s: float | None = None
) -> Page:
    """``logs`` are the paths as the user gave them, for the commands on the page."""
    found = study(history, max_age_s)
    findings = findings_of(found, logs)
    verdict, code = headline(found, findings), exit_code_of(found, findings)
    script = "\n".join((_FOLDER / name).read_text("utf-8") for name in _SCRIPTS)
    data = json.dumps(page_data(found), allow_nan=False, separators=(",", ":"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jobs = sorted({run.job for run in found.tonight.runs if run.job})
    html = environment.from_string((_FOLDER / "page.html").read_text("utf-8")).render(
        title=title or abbreviated(jobs, 3) or "GEMM results",
        headline=verdict,
        state={ExitCode.OK: "good", ExitCode.FINDINGS: "bad"}.get(code, "incomplete"),
        facts=_facts(found),
        topics=_topics(found, findings),
        most=_MOST_FINDINGS,
        versions=_versions(found),
        version=__version__,
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # No label can then close the script element.
        data=data.replace("<", "\\u003c"),
    )
    return Page(html.encode("utf-8", "replace"), verdict, found.fleet.summary["gaps"], code)


def _facts(found: Study) -> list[str]:
    summary = found.fleet.summary
    models = sorted({model_name(device) for device in found.fleet.devices})
    facts = [
        f"{date_name(found.tonight.started)} UTC" if summary["night"] else "",
        f"{counted(summary['devices'], 'device')} on {counted(summary['hosts'], 'host')}",
        abbreviated(models, 3),
        counted(len(found.fleet.series), "result"),
        counted(found.trend.summary["nights"], "night") if summary["earlier_nights"] else "",
        age_line(summary).removesuffix(" ago.") + " before this page was made."
        if summary["newest_complete_run"]
        else age_line(summary),
    ]
    return list(filter(None, facts))


def _topics(found: Study, findings: list[Finding]) -> list[Row]:
    """With what to say of a topic that has no finding. What was not judged is never called fine."""
    by_topic = grouped(findings, lambda finding: finding.topic)

    def topic(key: str, title: str, judged: bool = False, quiet: str = "") -> Row:
        members = by_topic.get(key, [])
        suspects = [finding for finding in findings if finding.suspect_in == key]
        mark = "✓ None" if judged else "– Not judged"
        if suspects:
            judged, mark = False, f"? {unconfirmed(suspects).capitalize()}"
            quiet = suspects[0].text
        elif key == "software" and _has_slowdown_or_failure(found):
            judged, mark, quiet = False, "– No others", "Those found are listed under other topics"
        card = {"judged": judged, "mark": mark, "quiet": quiet}
        return {"key": key, "title": title, "findings": members, **card}

    judged = any(device["peers"] >= FEWEST_DEVICES for device in found.fleet.devices)
    hardware = "No device stands out" if judged else "Judging speed takes three like devices"
    summary = found.comparison.summary if found.comparison else {"pairs": 0}
    software = "Nothing failed. There is no earlier run to compare speed with"
    if summary["pairs"]:
        software = "No case is slower than on earlier nights"
        software += "" if summary["noise_known"] else ", but run-to-run noise is not yet known"
    unsupported = sum(series.row["status"] == "unsupported" for series in found.fleet.series)
    absent = "Every planned case has an outcome" + f"; {unsupported:,} unsupported" * bool(
        unsupported
    )
    return [
        topic("hardware", "Hardware", judged, hardware),
        topic("software", "Slowdowns and failures", bool(summary["pairs"]), software),
        topic("absent", "Did not run", True, absent),
        topic("remark", "Remarks"),
    ]


def _has_slowdown_or_failure(found: Study) -> bool:
    cases = found.comparison.cases if found.comparison else []
    shifts = found.comparison.summary["shifts"] if found.comparison else []
    return (
        any(is_finding(series.row) for series in found.fleet.series)
        or any(case["verdict"] in REGRESSIONS and case["verdict"] != "missing" for case in cases)
        or any(shift["ratio"] > 1 for shift in shifts)
    )


def _versions(found: Study) -> list[tuple[str, str]]:
    pairs = sorted(
        {pair for run in found.tonight.runs for pair in (run.libraries | run.tags).items()}
    )
    names = grouped(pairs, lambda pair: pair[0])
    return [
        (name, abbreviated([text for _, text in members], 4)) for name, members in names.items()
    ]
