"""The guides' commands run, with small sizes and no GPU, and exit as the pages say."""

import contextlib
import re
import shlex

import pytest
from guide_outputs import PAGES, main, refill, shortened
from guide_shell import Shell
from guide_stages import STAGES

import standin
from forks.command import run_command
from support import call, outcome_of

PARTS = [
    pytest.param(page, on, id=f"{page.stem}-{on}")
    for page in PAGES
    for on in ("rehearsal", "simulated")
    if any(f"<!-- output from: {name} -->" in page.read_text() for name in STAGES[on])
]
#: What the output must show, because a stage planted it or the page's code has the fault.
PLANTED = {
    ("accept-nodes", "simulated"): "Drain: n2:1, n3:0\n",
    ("watch-a-fleet", "simulated"): "Drain: n3:1, n6:2\n",
    ("test-an-upgrade", "simulated"): r"192x16x128 .* slower",
    ("tune", "rehearsal"): r"\b[1-4] tuned",
    ("own-kernel", "rehearsal"): r"buggy.py:matmul .* wrong",
    ("pandas", "rehearsal"): r"True 0\n(?s:.*)\{'ok': 8\}",
}


class QuickShell(Shell):
    """Runs most commands in this process or in a fork, which saves starting Python for each."""

    def __init__(self, folder):
        super().__init__(folder)
        # Going round enough copies to empty its cache is most of a stand-in's work.
        self.edits[r"(?m)^(?=shapes:|groups:)"] = "cache: hot\n"
        self.edits['"shapes":'] = '"cache": "hot", "shapes":'
        self.edits[" --precision"] = " cache=hot --precision"

    def execute(self, command):
        if not re.match(r"gemm-runner (?!submit)", command):
            return super().execute(command)
        arguments = shlex.split(command.replace("2>/dev/null", ""), comments=True)[1:]
        if arguments[0] in ("run", "tune", "check", "devices"):
            env = {name: text for name, text in self.variables.items() if "PYTHON" not in name}
            done = outcome_of(run_command(arguments, env, self.folder))
        else:
            with contextlib.chdir(self.folder):
                done = call(*arguments)
        return done.code, done.out + done.err


@pytest.mark.parametrize(("page", "on"), PARTS)
def test_a_guide_can_be_followed(page, on, server_started, tmp_path, monkeypatch):
    monkeypatch.setattr("guide_outputs.Shell", QuickShell)
    monkeypatch.setattr("guide_stages.WITH_HIPRTC", False)  # Only then can workers be forked.
    text, failures = refill(page, on, tmp_path)
    assert not failures, "\n".join(failures)
    assert re.search(PLANTED.get((page.stem, on), r"\$ gemm-runner .*\n[^$`]"), text)
    assert str(tmp_path) not in text


def test_every_guide_is_run_and_says_where_its_output_is_from():
    assert {part.values[0] for part in PARTS} == set(PAGES) and len(PAGES) == 8
    for page in PAGES:
        first_mark = page.read_text().index("-->\n*The output below is from ")
        assert first_mark < page.read_text().index("```console")


def test_a_page_gets_fresh_output_and_its_failures_are_reported(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "<!-- output from: gpu -->\n*Old.*\n\n```yaml\n# a.yaml\nname: a\n```\n\n"
        "```console\n$ tail -n1 a.yaml; pwd; uname -n; echo /home/me/file\nstale\n"
        "$ false    # exits 1\n$ true    # exits 1\n```\n\n"
        "```python\nx = 6\nprint(x * 7)\n```\n\n```text\nstale\n```\n\n```python\nx / 0\n```\n"
    )
    text, failures = refill(page, "rehearsal", tmp_path)
    assert "file\nname: a\n/cluster/gemm\nnode1\n/.../file\n$ false" in text
    assert "```text\n42\n```" in text and "stale" not in text and "Old" not in text
    assert len(failures) == 2 and "$ true" in failures[0] and "ZeroDivisionError" in failures[1]
    assert refill(page, "simulated", tmp_path) == (page.read_text(), [])


def test_long_output_says_how_much_is_left_out():
    lines = shortened("\n".join(map(str, range(1, 31)))).splitlines()
    assert lines[12:15] == ["13", "[12 lines left out]", "26"] and lines[-1] == "30"


def test_on_a_gpu_the_label_names_it_and_a_failure_spoils_only_its_page(tmp_path, monkeypatch):
    for name, value in standin.environment(arch="gfx90a").items():
        monkeypatch.setenv(name, value)
    pages = [tmp_path / "bad.md", tmp_path / "good.md"]
    for page, stage in zip(pages, ("nowhere", "gpu"), strict=True):
        page.write_text(f"<!-- output from: {stage} -->\n*Old.*\n```console\n$ echo hi\n```\n")
    monkeypatch.setattr("guide_outputs.PAGES", pages)
    monkeypatch.setattr("guide_outputs.ROOT", tmp_path)
    monkeypatch.setattr("sys.argv", ["guide_outputs.py", "--on=gpu", f"--into={tmp_path}/out"])
    assert main() == 1
    text = (tmp_path / "out/good.md").read_text()
    assert "from one Stand-in gfx90a (no GPU).*\n```console\n$ echo hi\nhi\n" in text
    assert "Old" in pages[1].read_text()
