"""The shipped alert rules, run by promtool on what the commands write."""

import json
import re
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from made_logs import FIRST_NIGHT, result, results, write_log
from scraped import Scraped, promtool

from runner.bundled import bundled
from runner.health.verdict import Observation, Verdict
from runner.metrics.from_check import check_metrics
from runner.metrics.gauges import GAUGES
from runner.model.device import DeviceInfo

from support import ROOT, call

RULES = bundled("configs/prometheus/alerts.yml")
GOOD = results([100, 200])


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def from_logs(command="fleet", rows=GOOD, hours_ago=1, complete=True):
    """The metrics of a night on four hosts, of which the first gave these rows."""
    when = {"seconds": (datetime.now(UTC) - FIRST_NIGHT).total_seconds() - 3600 * hours_ago}
    write_log(Path("logs/n1.jsonl"), rows, complete=complete, **when)
    for host in ("n2", "n3", "n4"):
        write_log(Path(f"logs/{host}.jsonl"), GOOD, host=host, **when)
    return call(command, "logs", "--format=prometheus").out


def from_check(*kinds, gpus=1):
    found = tuple(Observation(kind, "words") for kind in kinds)
    verdict = Verdict(found, (DeviceInfo("amd", "gfx942"),) * gpus)
    return check_metrics(verdict, verdict.exit_code, None)


def assert_firing(names, text, after_hours=1, scraped_hours=None):
    """Just these alerts fire after so long, if the text was scraped unchanged for so long."""
    series, steps = [], 12 * (scraped_hours or after_hours)
    for name, labels, value in Scraped(text).samples:
        if name.endswith("_timestamp_seconds"):  # promtool's clock starts at 0.
            value -= time.time()
        pairs = ",".join(f"{label}={json.dumps(each)}" for label, each in labels.items())
        series.append({"series": f"{name}{{{pairs}}}", "values": f"{value:f}+0x{steps}"})
    firing = {
        "expr": 'group by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": f"{after_hours}h",
        "exp_samples": [
            {"labels": f'{{alertname="GemmRunner{name}"}}', "value": 1} for name in names.split()
        ],
    }
    test = {"interval": "5m", "input_series": series, "promql_expr_test": [firing]}
    content = {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": [test]}
    Path("test.yml").write_text(yaml.safe_dump(content))
    assert "SUCCESS" in promtool("test", "rules", "test.yml")


def test_promtool_accepts_the_rules():
    assert "SUCCESS: 8 rules found" in promtool("check", "rules", RULES)


def test_nothing_fires_after_a_good_night():
    for text in (from_logs("fleet"), from_logs("show"), from_check()):
        assert_firing("", text)


def test_a_finding_fires():
    wrong = [GOOD[0], result(1, status="wrong", reason="1 element")]
    assert_firing("Fault DrainHost", from_logs("fleet", wrong))
    assert_firing("Fault", from_logs("show", wrong))
    assert_firing("Fault", from_check("wrong"))


def test_what_was_not_judged_fires():
    assert_firing("Incomplete", from_logs(complete=False))
    assert_firing("Incomplete", from_check("busy"))
    assert_firing("Unchecked", from_logs("show", results([100, 200], check="none")))
    assert_firing("NothingRan", from_check(gpus=0))


def test_old_logs_fire_and_so_does_a_file_that_is_no_longer_written():
    assert_firing("NoRecentRun", from_logs(hours_ago=40))
    assert_firing("NoRecentRun StaleFile", from_logs(), after_hours=37)
    assert_firing("StaleFile", from_check(), after_hours=7 * 24 + 1)


def test_metrics_that_never_came_or_have_gone_fire():
    assert_firing("Absent", "")
    assert_firing("Absent", from_logs(), after_hours=2, scraped_hours=1)


def test_the_manual_lists_every_gauge():
    page = (ROOT / "docs/monitoring.md").read_text()
    assert set(GAUGES) <= set(re.findall(r"`(\w+)", page))
