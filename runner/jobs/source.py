"""Parses YAML into nodes that know their line and column.

Scalars stay text, because only the key can say whether ``12:00:00``, ``010`` or ``no`` is meant
as a number, a boolean or a name. The nodes are built from the parser's events, with no
recursion, so that the limits hold before any work is done.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from runner.jobs.mistakes import Mistakes, NamedPlaces, Place
from runner.words import quoted

MAX_JOB_BYTES = 32 * 2**20
MAX_DEPTH = 64
#: Keys, values, lists and mappings, counting an alias as all that it stands for.
MAX_NODES = 5_000_000
#: Past ``ALIAS_FREE_NODES``, aliases may multiply what is written by this much. So a small file
#: can never cost what a large one does.
MAX_ALIAS_GROWTH = 50
ALIAS_FREE_NODES = 100_000

NULLS = frozenset(("", "~", "null", "Null", "NULL"))

_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, which is the limit"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# Word processors and web pages leave these where a space was meant, or nothing.
_ODD_SPACES = re.compile("[\u00a0\u2002-\u200a\u202f\u3000]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")


@dataclass(slots=True)
class Scalar:
    """A key or a value, as text."""

    #: Both count from 0, as the parser does.
    line: int
    column: int
    text: str
    #: False if it is in quotes, or is a block of text.
    plain: bool = True

    @property
    def is_null(self) -> bool:
        return self.plain and self.text in NULLS


@dataclass(slots=True)
class Collection:
    """A list or a mapping."""

    line: int
    column: int
    is_mapping: bool
    #: A mapping's keys and values alternate.
    children: list["Node"]


Node = Scalar | Collection


def place_of(path: Path | NamedPlaces, node: Node) -> Place:
    return Place(path, node.line + 1, node.column + 1)


def parse(text: str, path: Path, mistakes: Mistakes) -> Node | None:
    """Return the file's one document, or None if it is empty. Bad YAML raises InputError."""
    if not text.isascii():
        text = _INVISIBLE.sub("", _ODD_SPACES.sub(" ", text))
    if odd := _UNPRINTABLE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        place = Place(path, line, odd.start() - text.rfind("\n", 0, odd.start()))
        mistakes.stop(place, f"the control character {odd[0]!a} is not allowed; remove it")
    # Tabs on a line with nothing else to indent would stop the parser.
    if "\t" in text:
        text = re.sub(r"(?m)^[ \t]+(?=#|$)", lambda blank: " " * len(blank[0]), text)
    # A job that was pasted from a page or a chat may still have its Markdown fence.
    if "```" in text:
        text = re.sub(r"(?m)^```\w* *$", "", text)
    try:
        return _Builder(path, mistakes).build(_Loader(text))
    except yaml.MarkedYAMLError as error:
        mistakes.stop(*_syntax_mistake(error, text, path))
    except (yaml.YAMLError, UnicodeError) as error:
        mistakes.stop(Place(path, 1), f"not valid YAML: {quoted(error)}")


class _Builder:
    """Builds nodes from the parser's events, within the limits on depth, size and aliases."""

    def __init__(self, path: Path, mistakes: Mistakes) -> None:
        self._path, self._mistakes = path, mistakes
        #: Each finished anchor's node, and how many nodes it stands for.
        self._anchors: dict[str, tuple[Node, int]] = {}
        #: Each open collection, its anchor, and the count of nodes before it.
        self._open: list[tuple[Collection, str | None, int]] = []
        #: The nodes that aliases have added.
        self._unwritten = 0

    def build(self, loader: Any) -> Node | None:
        documents: list[Node] = []
        siblings, count = documents, 0
        for event in iter(loader.get_event, None):
            kind, mark = type(event), event.start_mark
            if kind is yaml.ScalarEvent:
                scalar = Scalar(mark.line, mark.column, sys.intern(event.value), not event.style)
                siblings.append(scalar)
                count += 1
                if event.tag:
                    self._refuse_tag(event)
                if event.anchor:
                    self._anchors[event.anchor] = scalar, 1
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                collection = self._start(event, count)
                siblings.append(collection)
                siblings, count = collection.children, count + 1
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                collection, anchor, before = self._open.pop()
                siblings = self._open[-1][0].children if self._open else documents
                if anchor:
                    self._anchors[anchor] = collection, count - before
            elif kind is yaml.AliasEvent:
                node, size = self._anchored(event, count)
                siblings.append(node)
                count += size
            if count > MAX_NODES:
                self._stop(
                    mark,
                    f"more than {MAX_NODES:,} keys and values with the aliases written out, "
                    "which is the limit; use sweeps or a shape file",
                )
        return self._only(documents)

    def _start(self, event: Any, count: int) -> Collection:
        """Open a list or a mapping, after ``count`` earlier nodes."""
        mark = event.start_mark
        if len(self._open) == MAX_DEPTH:
            self._stop(mark, _TOO_DEEP)
        if event.tag:
            self._refuse_tag(event)
        collection = Collection(mark.line, mark.column, type(event) is yaml.MappingStartEvent, [])
        self._open.append((collection, event.anchor, count))
        return collection

    def _anchored(self, event: Any, count: int) -> tuple[Node, int]:
        """Return the node that an alias stands for, and how many nodes that holds."""
        name = quoted(f"*{event.anchor}")
        if any(anchor == event.anchor for _, anchor, _ in self._open):
            self._stop(event.start_mark, f"the alias {name} is used inside its own anchor")
        if event.anchor not in self._anchors:
            self._stop(event.start_mark, f"the alias {name} has no anchor above it; quote any text")
        node, size = self._anchors[event.anchor]
        self._unwritten += size - 1
        total = count + size
        if total > max(ALIAS_FREE_NODES, MAX_ALIAS_GROWTH * (total - self._unwritten)):
            self._stop(
                event.start_mark,
                f"aliases make the job over {MAX_ALIAS_GROWTH} times as large as it is written, "
                "which is the limit; use sweeps or a shape file",
            )
        return node, size

    def _only(self, documents: list[Node]) -> Node | None:
        """Return the one document that is not empty, if there is any."""
        filled = [node for node in documents if not (isinstance(node, Scalar) and node.is_null)]
        if len(filled) > 1:
            self._stop(filled[1], "a second document starts here; use groups, or another file")
        return filled[0] if filled else None

    def _refuse_tag(self, event: Any) -> NoReturn:
        tag = quoted(event.tag.replace("tag:yaml.org,2002:", "!!"))
        self._stop(event.start_mark, f"YAML tags such as {tag} are not read; quote any text")

    def _stop(self, mark: Any, message: str) -> NoReturn:
        self._mistakes.stop(place_of(self._path, mark), message)


def _syntax_mistake(error: yaml.MarkedYAMLError, text: str, path: Path) -> tuple[Place, str]:
    """Return the place of the parser's error, and a message with the likely fix."""
    mark = error.problem_mark or error.context_mark
    number, column = (mark.line, mark.column) if mark else (0, 0)
    line = "".join(text.split("\n", number + 1)[number : number + 1])
    place = Place(path, number + 1, column + 1)
    # The scanner reads ahead of the events, so it can meet its own, higher limit first.
    if "nesting depth" in str(error.problem):
        return place, _TOO_DEEP
    if re.match(r"[ -]*\t", line):
        return place, "a tab indents this line, and YAML allows only spaces; replace it"
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != number:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if line.lstrip().startswith(("–", "—", "•")):
        return place, f"{message}; start a list's items with a plain hyphen"
    return place, (
        f"{message}; check the indentation and the brackets, put a space after each colon, "
        "and quote text that holds any of : [ ] { }"
    )
