"""Puts the overview, the data, the style and the scripts into one HTML file."""

import base64
import hashlib
import json
from pathlib import Path

import jinja2

from runner import __version__
from runner.analysis.assessment import Assessment
from runner.analysis.names import date_name, model_name
from runner.analysis.nights import Night
from runner.analysis.series import grouped
from runner.analysis.summaries import age_line, fleet_size
from runner.report import overview
from runner.report.data import page_data
from runner.report.listings import MOST_FINDINGS, listings
from runner.words import abbreviated, counted

_FOLDER = Path(__file__).parent
_SCRIPTS = ("elements.js", "charts.js", "heatmap.js", "sections.js")


def render(assessment: Assessment, logs: list[str], title: str | None = None) -> bytes:
    """Return the page. ``logs`` are the paths as the user gave them, for the commands on it."""
    tonight = assessment.fleet.evidence.tonight
    script = "\n".join((_FOLDER / name).read_text("utf-8") for name in _SCRIPTS)
    data = json.dumps(page_data(assessment), allow_nan=False, separators=(",", ":"))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jobs = sorted({run.job for run in tonight.runs if run.job})
    html = environment.from_string((_FOLDER / "page.html").read_text("utf-8")).render(
        title=title or abbreviated(jobs, 3) or "GEMM results",
        headline=overview.headline(assessment),
        is_incomplete=bool(assessment.gaps),
        facts=_facts(assessment),
        cards=overview.cards(assessment),
        listings=listings(assessment, logs),
        most=MOST_FINDINGS,
        versions=_versions(tonight),
        version=__version__,
        style=(_FOLDER / "page.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # No label can then close the script element.
        data=data.replace("<", "\\u003c"),
    )
    return html.encode("utf-8", "replace")


def _facts(assessment: Assessment) -> list[str]:
    """Return the short facts under the headline: when, where, how much, and how old."""
    fleet, evidence = assessment.fleet, assessment.fleet.evidence
    facts = []
    if fleet.started is not None:
        facts.append(f"{date_name(fleet.started)} UTC")
    facts.append(fleet_size(fleet))
    if models := sorted({model_name(device.row) for device in evidence.devices}):
        facts.append(abbreviated(models, 3))
    facts.append(counted(len(evidence.series), "result"))
    if evidence.earlier:
        facts.append(counted(len(assessment.trend.nights), "night"))
    return [*facts, age_line(fleet, "before this page was made")]


def _versions(tonight: Night) -> list[tuple[str, str]]:
    """Return the name of each library and tag, with the values that tonight's runs had."""
    pairs = sorted({pair for run in tonight.runs for pair in (run.libraries | run.tags).items()})
    names = grouped(pairs, lambda pair: pair[0])
    return [
        (name, abbreviated([text for _, text in members], 4)) for name, members in names.items()
    ]
