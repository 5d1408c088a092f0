"""The manual's examples run, and its links lead somewhere. job-file.md has tests of its own."""

import re
import shlex
import subprocess
import sys

import click
import pytest

from runner.cli.main import cli

from support import ROOT, call

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    found = re.findall(r"```(\w+)\n(.*?)```", page.read_text(), re.DOTALL)
    return [text for language, text in found if language in languages]


def commands(page):
    lines = "".join(blocks(page, "sh", "console", "bash")).splitlines()
    found = (re.match(r"(?:\$ |exec )?gemm-runner (.*)", line) for line in lines)
    return [
        shlex.split(match[1].replace("2>/dev/null", ""), comments=True) for match in found if match
    ]


@every_page
def test_every_command_line_parses(page):
    for name, *arguments in commands(page):
        command = cli.get_command(None, name)
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert left_over == []


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]


@pytest.mark.parametrize("name", ["README.md", "docs/nightly.md", "docs/measuring.md"])
def test_the_jobs_are_supported_by_both_vendors(name, tmp_path):
    (text,) = blocks(ROOT / name, "yaml")
    (tmp_path / "job.yaml").write_text(text)
    assert call("plan", tmp_path / "job.yaml", "--arch=MI300X,H200", "--strict").code == 0
    assert "#SBATCH" in call("submit", tmp_path / "job.yaml", "--dry-run").out


def test_the_python_example_runs(tmp_path):
    (text,) = blocks(ROOT / "docs/python.md", "python")
    done = subprocess.run(
        [sys.executable, "-c", text], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    planned, results, ratio = map(float, done.stdout.split())
    assert (planned, results > 0, ratio > 0) == (8, True, True)


def test_the_tuning_example_runs_from_logs_to_an_override_file(run, tmp_path):
    types = " ".join(f"--{operand}_type bf16_r" for operand in "abcd")
    (tmp_path / "rank*.log").write_text(f"hipblaslt-bench -m 48 -n 40 -k 24 {types}\n")
    for arguments in commands(ROOT / "docs/tuning.md"):
        done = run.command(*arguments)
        assert done.code == 0, done.err
    assert ",48,40,24," in (tmp_path / "override.txt").read_text()


def test_the_headline_figures_are_those_of_the_benchmarks_page():
    section = (
        (ROOT / "README.md").read_text().partition("## Headline figures")[2].partition("##")[0]
    )
    cells = [line.split("|")[2:] for line in section.splitlines() if line.startswith("|")]
    figure = r"\d[\d.]*(?: to [\d.]+)?(?: s|%)|\d\.\d+"
    headlines = set(re.findall(figure, str(cells)))
    assert len(headlines) >= 7
    assert headlines <= set(re.findall(figure, (ROOT / "docs/benchmarks.md").read_text()))


def test_the_files_that_the_developers_page_names_exist():
    named = re.findall(r"`([\w/]+\.(?:py|cu|json))`", (ROOT / "docs/development.md").read_text())
    missing = [
        name for name in named if not any((top / name).exists() for top in (ROOT, ROOT / "runner"))
    ]
    assert len(named) > 20 and missing == []
