"""A backend's answer to whether it can run a case."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Refusal:
    """Why a case cannot run, and what to do about it."""

    why: str
    #: What to change in the case.
    change: str | None = None
    #: Another backend that may run the case as it is.
    instead: str | None = None

    def __str__(self) -> str:
        advice = [self.change] if self.change else []
        if self.instead:
            advice.append(f"use {self.instead}")
        return f"{self.why}; {', or '.join(advice)}" if advice else self.why


@dataclass(frozen=True, slots=True)
class Support:
    """What is known, with no GPU, about one backend and one case."""

    backend: str
    #: None if it can run the case, as far as is known.
    refusal: Refusal | None = None
    notes: tuple[str, ...] = ()
    #: The library may well have no kernel, so ``auto`` tries the others first.
    doubtful: bool = False
    #: It has only a handful of kernels for the case, where the vendor's other library has many.
    few_kernels: bool = False
