"""JUnit XML, which CI systems show as a list of tests."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

from runner.analysis.findings import Gap
from runner.cli.terminal import printable

# What XML 1.0 cannot hold, beyond the control characters.
_FORBIDDEN = re.compile("[\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class Check:
    """One ``testcase``."""

    group: str
    name: str
    #: ``failure``, ``error``, ``skipped``, or None for a pass.
    outcome: str | None = None
    message: str = ""


def junit_text(suite: str, checks: Sequence[Check], gaps: Sequence[Gap]) -> str:
    """Return a document with one suite of these checks, and an error for each gap."""
    checks = [*checks, *(Check("logs", "complete", "error", gap.text) for gap in gaps)]
    counts = Counter(check.outcome for check in checks)
    totals = {
        "name": suite,
        "tests": str(len(checks)),
        "failures": str(counts["failure"]),
        "errors": str(counts["error"]),
        "skipped": str(counts["skipped"]),
    }
    root = ElementTree.Element("testsuites", totals)
    parent = ElementTree.SubElement(root, "testsuite", totals)
    seen: Counter[tuple[str, str]] = Counter()
    for check in checks:
        # CI systems drop all but one of the tests that share a name.
        seen[check.group, check.name] += 1
        count = seen[check.group, check.name]
        name = check.name if count == 1 else f"{check.name} ({count})"
        case = ElementTree.SubElement(
            parent, "testcase", classname=_text(check.group), name=_text(name)
        )
        message = _text(check.message)
        if check.outcome:
            ElementTree.SubElement(case, check.outcome, message=message).text = message
        elif message:
            ElementTree.SubElement(case, "system-out").text = message
    ElementTree.indent(root)
    # Character references keep the file right in any locale.
    body = ElementTree.tostring(root, "us-ascii").decode()
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{body}'


def _text(text: str) -> str:
    """Return the text with only the characters that XML can hold."""
    return _FORBIDDEN.sub("\ufffd", printable(text))
