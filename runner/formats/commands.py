"""What the commands of both benches have in common, when a logged case is written as one."""

from collections.abc import Mapping

from runner.errors import InputError
from runner.formats.vocabulary import Vocabulary, settings_text
from runner.model.case import CASE_ID, Case
from runner.model.problem import Problem
from runner.model.rows import Row

# The benches' default, hpl, is uniform. Only later hipblaslt-bench has a normal distribution.
_INITIALIZATIONS = {
    **dict.fromkeys(("normal", "uniform", "hpl")),
    "integers": "rand_int",
    "zeros": "zero",
}
#: The choices of a case for which the commands have options, by setting.
_KNOWN_CHOICES = {
    "fill": tuple(_INITIALIZATIONS),
    "memory": ("device", "managed"),
    "cache": ("cold", "hot"),
}


def refuse_unknown(
    program: str, vocabulary: Vocabulary, problem: Problem, other: str | None
) -> None:
    """Raise InputError if the command cannot say the problem. ``other`` is a bench to try."""
    if unknown := vocabulary.unknown_part(problem):
        advice = f"Try --to {other}, or use --to job." if other else "Use --to job."
        raise InputError(
            f"{program} cannot run {problem}: it has no way to say {unknown}. {advice}"
        )


def shared_options(row: Row, case: Case) -> dict[str, object]:
    """Return the options that both benches spell alike, for :func:`command_text`."""
    problem = case.problem
    sizes, operands = problem.operation.sizes, problem.operation.stored_roles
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


def copies_rotated(row: Row, case: Case) -> int:
    """Return how many copies of its operands the case went through, to keep the cache cold."""
    return 1 if case.is_hot else row.get("copies") or 1


def ran_without_tf32(row: Row) -> bool:
    """Return whether the case asked for TF32 and got fp32. Both benches refuse to do that."""
    return "tf32_as_fp32" in (row.get("flags") or ())


def shared_notes(row: Row, case: Case, backend: str, names_index: bool) -> list[str]:
    """Return notes on where the command for ``backend`` differs from what was logged."""
    notes = []
    if row.get("backend") != backend:
        notes.append(f"the case was logged with {row.get('backend')}; the command runs {backend}")
    elif names_index:
        build = row.get("library") or "the build that was logged"
        notes.append(f"the solution index is valid only for {backend} {build} on {row.get('arch')}")
    if (row.get("n_batch") or row["n"]) != row["n"]:
        notes.append(f"the case split n into batches of {row['n_batch']}; the command does not")
    if row.get("workspace_bytes") == 0:
        notes.append("the bench cannot be told to use no workspace; it takes its default")
    unknown = CASE_ID.later_settings(case)
    for name, choices in _KNOWN_CHOICES.items():
        if getattr(case, name) not in choices:
            unknown[name] = getattr(case, name)
    if unknown:
        notes.append(f"the case had {settings_text(unknown)}, which the command does not say")
    return notes


def command_text(program: str, options: Mapping[str, object]) -> str:
    """Return the command line. True is a bare switch, and None and False are left out.

    A list repeats its option. No value needs quoting.
    """
    words = [program]
    for option, value in options.items():
        if value is True:
            words.append(option)
        elif isinstance(value, list):
            words += [f"{option} {each}" for each in value]
        elif value is not None and value is not False:
            words += [option, str(value).removesuffix(".0")]
    return " ".join(words) + "\n"
