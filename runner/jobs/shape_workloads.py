"""Reads the workloads of a row that ``show`` or ``plan`` wrote as CSV."""

import re

from runner.jobs.delimited import TableRow
from runner.model.workloads import Use

_COLUMNS = ("workloads", "workload_labels", "workload_calls")


def logged_uses(row: TableRow) -> list[Use]:
    """Return the uses that a row lists, if it does. Raises ValueError."""
    if "case_id" not in row.cells or not row.cells.get("workload_calls"):
        return []
    # A single use may have a semicolon in its name.
    most_splits = -1 if ";" in row.cells["workload_calls"] else 0
    # An apostrophe keeps a spreadsheet from running a cell as a formula.
    names, labels, calls = (
        [
            item.strip()
            for item in row.cells.get(column, "").removeprefix("'").split(";", most_splits)
        ]
        for column in _COLUMNS
    )
    counts = [re.fullmatch(r"([1-9][0-9]{0,14})(\.0*)?", each) for each in calls]
    if not (len(names) == len(labels) == len(calls) and all(counts)):
        raise ValueError(
            f"{', '.join(_COLUMNS)} must have equally many items (calls as whole numbers from 1), "
            "with semicolons between them and none in a name"
        )
    return list(map(Use, names, labels, (int(count[1]) for count in counts if count)))
