"""Every command gives the same answer on one set of logs. Only show does not judge speed."""

from xml.etree import ElementTree

import pytest
from made_logs import result, write_log
from page_text import report

from support import call

WRONG = {"status": "wrong", "reason": "off"}
FINE, ONE_FAULT = "No regressions, and everything ran", "1 slowdown or failure"
#: What changes, on how many of the newest nights, and on which host and case (None for all). Then
#: the exit codes of show, compare, fleet, trend and report, and the report's headline.
NIGHTS = {
    "healthy": ({}, 1, None, None, "00000", FINE),
    "faster": ({"time_us": 80.0}, 4, None, None, "00000", FINE),
    "slow device": ({"time_us": 120.0}, 1, 2, None, "01111", "Drain n2:0"),
    "slow case everywhere": ({"time_us": 130.0}, 1, None, 2, "01111", ONE_FAULT),
    "one slow result": ({"time_us": 200.0}, 1, 1, 1, "01111", ONE_FAULT),
    "wrong on one device": (WRONG, 1, 1, 1, "11111", "Drain n1:0"),
    "wrong everywhere": (WRONG, 1, None, 1, "11111", ONE_FAULT),
    "under a floor": ({"flags": ["under_floor"]}, 1, 3, None, "11111", "Drain n3:0"),
    "an old step": ({"time_us": 120.0}, 7, None, 0, "01111", ONE_FAULT),
    "cut short": ({}, 1, None, None, "33333", "Incomplete Results are missing"),
}


@pytest.mark.parametrize("name", NIGHTS)
def test_the_commands_agree(tmp_path, name):
    change, changed_nights, changed_host, changed_case, codes, headline = NIGHTS[name]
    logs = tmp_path / "logs"
    for night in range(10):
        for host in range(4):
            rows = [result(case) for case in range(6)]
            if night >= 10 - changed_nights and changed_host in (None, host):
                for case in range(6) if changed_case is None else [changed_case]:
                    rows[case] = result(case, **change)
            complete = (name, night, host) != ("cut short", 9, 0)
            keys = {"host": f"n{host}", "night": night, "complete": complete}
            write_log(logs / f"{night}-{host}.jsonl", rows, **keys)
    commands = ("show", "compare", "fleet", "trend")
    expected = dict(zip((*commands, "report"), map(int, codes), strict=True))

    page = report(logs, tmp_path / "page.html")
    assert {each: call(each, logs).code for each in commands} | {"report": page.code} == expected
    assert page.verdict == headline
    for command in ("compare", "fleet", "trend"):
        summary = call(command, logs, "--format=json").json["summary"]
        assert summary["exit_code"] == expected[command]
    for command in ("show", "compare"):
        suite = ElementTree.fromstring(call(command, logs, "--format=junit").out)
        assert (suite.get("failures") != "0") == (expected[command] == 1)
        assert (suite.get("errors") != "0") == (expected[command] == 3)
    for finding in call("fleet", logs, "--format=json").json["summary"]["findings"]:
        assert finding["text"] in page.text
