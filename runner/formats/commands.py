"""What the commands of both benches have in common, when a logged case is written as one."""

from collections.abc import Mapping

from runner.model.case import Case
from runner.model.rows import Row

# The benches' default, hpl, is uniform. Only later hipblaslt-bench has a normal distribution.
_INITIALIZATIONS = {"integers": "rand_int", "zeros": "zero"}


def shared_options(row: Row, case: Case) -> dict[str, object]:
    problem = case.problem
    sizes = {"gemm": "mnk", "syrk": "nk", "geam": "mn"}[problem.op]
    operands = {"gemm": "abcd", "syrk": "ac", "geam": "abc"}[problem.op]
    options: dict[str, object] = {f"-{size}": getattr(problem, size) for size in sizes}
    options |= {f"--ld{name}": problem.layout(name).ld for name in operands}
    if problem.batch > 1:
        options |= {"--batch_count": problem.batch, "--any_stride": True}
        options |= {f"--stride_{name}": problem.layout(name).stride for name in operands}
    return options | {
        "--alpha": problem.alpha,
        "--alphai": problem.alpha_imag or None,
        "--beta": problem.beta,
        "--betai": problem.beta_imag or None,
        "--initialization": _INITIALIZATIONS.get(case.fill),
        "--workspace": row.get("workspace_bytes") or None,
        "--HMM": case.memory == "managed",
    }


def ran_without_tf32(row: Row) -> bool:
    """Whether the case asked for TF32 and got fp32. Both benches are stricter than that."""
    return "tf32_as_fp32" in (row.get("flags") or ())


def shared_notes(row: Row, backend: str, names_index: bool) -> list[str]:
    """Where the command differs from what was logged."""
    notes = []
    if row.get("backend") != backend:
        notes.append(f"the case was logged with {row.get('backend')}; the command runs {backend}")
    elif names_index:
        build = row.get("library") or "the build that was logged"
        notes.append(f"the solution index holds only for {backend} {build} on {row.get('arch')}")
    if (row.get("n_batch") or row["n"]) != row["n"]:
        notes.append(f"the case split n into batches of {row['n_batch']}; the command does not")
    if row.get("workspace_bytes") == 0:
        notes.append("the bench cannot be told to use no workspace; it takes its default")
    return notes


def command_text(program: str, options: Mapping[str, object]) -> str:
    """True is a bare switch, and None and False are left out. No value needs quoting."""
    words = [program]
    for option, value in options.items():
        if value is True:
            words.append(option)
        elif value is not None and value is not False:
            words += [option, str(value).removesuffix(".0")]
    return " ".join(words) + "\n"
