"""Checks YAML nodes against the schema's rules, and reports each mistake with its place."""

import functools
import itertools
import re
from pathlib import Path
from typing import Any

from runner.jobs.mistakes import Mistakes, NamedPlaces, Place
from runner.jobs.rules import Rule, job_rule, shape_rules
from runner.jobs.source import NULLS, Collection, Node, Scalar, place_of
from runner.jobs.spelling import plain_name
from runner.words import closest, quoted

#: Stands for a value whose mistake has been reported.
INVALID: Any = object()

# A mistake under one of these does not spoil the settings beside it.
_BLOCK_KEYS = ("shapes", "groups", "timing", "slurm", "env", "tags", "variants")
_THOUSANDS = re.compile(r"(?<![0-9])[1-9][0-9]{0,2},[0-9]{3}(?![0-9])")
_SAME_KEYS = {
    "precision": "precisions",
    "backend": "backends",
    "a": "a_type",
    "b": "b_type",
    "out": "out_type",
    "compute": "compute_type",
}
# What other tools call our settings.
_OUR_WORDS = {
    **dict.fromkeys(("iters", "iterations", "repeats", "reps"), "timing: {samples: N}"),
    **dict.fromkeys(("dtype", "dtypes", "type", "data_type", "a_type", "b_type"), "precisions"),
    **dict.fromkeys(("transa", "transb", "trans_a", "trans_b", "transpose"), "trans"),
    **dict.fromkeys(("c_type", "d_type"), "out_type"),
    **dict.fromkeys(("batch_count", "batch_size"), "batch"),
    **dict.fromkeys(("library", "libraries"), "backends"),
    **dict.fromkeys(("function", "operation"), "op"),
    **dict.fromkeys(("problems", "cases"), "shapes"),
    **dict.fromkeys(("num_experts", "num_groups", "group_count"), "experts"),
    "group_sizes": "routing: {counts: [...]}",
    "solution_index": "algorithm",
    "call_count": "calls",
    "start": "from",
    "stop": "to",
    "end": "to",
}


class Settings(dict[str, Any]):
    """Checked values by key, and where they were written."""

    __slots__ = ("place", "sound", "source")

    def __init__(self, place: Place, source: Collection | None = None) -> None:
        self.place, self.source = place, source
        #: False if it holds a mistake. It is then not expanded, which would only add more.
        self.sound = True

    def place_of(self, key: str) -> Place:
        """Return where this key is written, or else where the mapping starts."""
        if self.source is None:
            return self.place
        for node in self.source.children[::2]:
            if isinstance(node, Scalar) and key in (node.text, _key_name(node.text)):
                return place_of(self.place.path, node)
        return self.place


@functools.lru_cache(maxsize=1024)
def _key_name(text: str) -> str:
    name = plain_name(text)
    return _SAME_KEYS.get(name, name)


class Checker:
    """Turns one file's nodes into values. It adds each mistake to ``mistakes``, and goes on."""

    def __init__(self, path: Path | NamedPlaces, mistakes: Mistakes) -> None:
        self._path, self._mistakes = path, mistakes

    def value(self, node: Node, rule: Rule, key: str, in_json: bool = False) -> Any:
        """Return a scalar's value, a list or :class:`Settings`; after a mistake, ``INVALID``.

        ``in_json`` says that the node's key is in quotes, as programs write it and people do not.
        """
        try:
            if isinstance(node, Scalar):
                if rule.read and node.plain and node.text not in NULLS:
                    return rule.read(node.text)
                return self._unusual_scalar(node, rule, key)
            if node.is_mapping and rule.keys is not None:
                return self._mapping(node, rule, key)
            if not node.is_mapping and rule.items is not None:
                return self._list(node, rule, key, in_json)
            raise ValueError(_wrong_form("a mapping" if node.is_mapping else "a list", rule))
        except ValueError as error:
            self._add(node, f"{key}: {error}" if key else str(error))
            return INVALID

    def _unusual_scalar(self, node: Scalar, rule: Rule, key: str) -> Any:
        """Return the value of a scalar that is empty, quoted, or where no scalar belongs."""
        if node.is_null:
            if rule.keys is not None and not rule.read and not rule.items:
                return self._mapping(Collection(node.line, node.column, True, []), rule, key)
            raise ValueError('has no value; give one ("" for empty text), or remove it')
        if rule.read is None:
            raise ValueError(_wrong_form(quoted(node.text), rule) + _colon_advice(node.text))
        value = rule.read(node.text)
        return node.text if rule.kind == "tag" else value

    def _list(self, node: Collection, rule: Rule, key: str, in_json: bool) -> Any:
        assert rule.items and rule.check_list
        if rule.items.kind in ("integer", "number", "bytes", "shapeText"):
            _refuse_thousands(node.children, in_json)
        items = []
        for child in node.children:
            item = self.value(child, rule.items, key)
            if isinstance(item, str) and rule.items.kind == "shapeText" and key == "shapes":
                text, item = item, Settings(place_of(self._path, child))
                item["shape"] = text
            items.append(item)
        if INVALID not in items:
            rule.check_list(items)
        return items

    def _mapping(self, node: Collection, rule: Rule, key: str) -> Settings:
        assert rule.keys is not None
        settings = Settings(place_of(self._path, node), node)
        has_unknown = False
        for name, (key_node, child) in self._entries(node, own_keys=bool(rule.values)).items():
            if inner := rule.values or rule.keys.get(name):
                before = self._mistakes.count
                shown = quoted(name) if rule.values else name
                settings[name] = self.value(child, inner, shown, in_json=not key_node.plain)
                if self._mistakes.count > before and name not in _BLOCK_KEYS:
                    settings.sound = False
            elif not any(re.match(pattern, key_node.text) for pattern in rule.free_keys):
                self._add(key_node, _unknown_key(key_node.text, child, rule))
                has_unknown = True
        if has_unknown:
            settings.sound = False
        # A key that seems missing is most likely the misspelt one.
        if rule.check_mapping and not has_unknown:
            rule.check_mapping(settings)
        return settings

    def _entries(
        self, node: Collection, own_keys: bool, depth: int = 0
    ) -> dict[str, tuple[Scalar, Node]]:
        """Return each key's node and value by name. Keys merged in by ``<<`` lose to the others.

        ``own_keys`` says that the user chooses the names, as in ``env``, so they keep their
        spelling.
        """
        entries: dict[str, tuple[Scalar, Node]] = {}
        children = iter(node.children)
        for key, child in zip(children, children, strict=True):
            if not isinstance(key, Scalar):
                self._add(key, "a key must be a name, not a list or a mapping; check the brackets")
                continue
            name = key.text.strip() if own_keys else _key_name(key.text)
            if name in entries:
                first = entries[name][0]
                holder = f"line {first.line + 1}" if isinstance(self._path, Path) else "the job"
                self._add(
                    key,
                    f"{quoted(key.text)} is repeated: {holder} has "
                    f"{quoted(first.text)} already. Keep one; a list sweeps several values",
                )
            else:
                entries[name] = key, child
        if "<<" in entries:
            key, merged = entries.pop("<<")
            bases = [merged]
            if isinstance(merged, Collection) and not merged.is_mapping:
                bases = merged.children
            for base in bases:
                if not (isinstance(base, Collection) and base.is_mapping and depth < 64):
                    self._add(key, "<< takes mappings, at most 64 merges deep, as in <<: *name")
                    break
                for name, entry in self._entries(base, own_keys, depth + 1).items():
                    entries.setdefault(name, entry)
        return entries

    def _add(self, node: Node, message: str) -> None:
        self._mistakes.add(place_of(self._path, node), message)


def _wrong_form(found: str, rule: Rule) -> str:
    """Return the message for a value, list or mapping where the rule takes another form."""
    if rule.kind == "shapeText":
        return f"found {found} where a shape should be; write 4096x2048x1024 or {{m: 4096, ...}}"
    forms = {
        "one value": rule.read,
        "a list": rule.items,
        "a mapping of keys to values": rule.keys is not None,
    }
    return f"takes {' or '.join(form for form, taken in forms.items() if taken)}, not {found}"


def _colon_advice(text: str) -> str:
    if re.match(r"\w+ ?[:=]", text):
        return "; write key: value, with a space after the colon"
    return ""


def _unknown_key(text: str, value: Node, rule: Rule) -> str:
    """Return the message for an unknown key, with advice for its likeliest cause."""
    name, keys, top = plain_name(text), rule.keys or {}, job_rule().keys or {}
    unknown = f"unknown key {quoted(text)}"
    if advice := _colon_advice(text):
        return unknown + advice
    if re.fullmatch(r"[0-9]{1,13}( ?[x×] ?[0-9]{1,13}){1,2}", text):
        return f"{unknown}; to give a shape settings, write {{shape: {text}, trans: TN}}"
    if isinstance(value, Scalar) and value.is_null:
        if text[:1].isdigit():
            return (
                f"the comma before {quoted(text)} ends the value; "
                "write 1024 for 1,024, 0.5 for 0,5, and a list in [brackets]"
            )
        if not closest(name, keys, 0.8):
            return f"{unknown}; after a comma, quote the text, or put the list in [brackets]"
    if keys.keys() == {"env", "tuning"} and not closest(name, keys, 0.7):
        return f"a variant takes env and tuning, not {quoted(text)}{_variant_advice(text)}"
    names_a_block = isinstance(value, Collection) and value.is_mapping and "label" in keys
    if names_a_block and keys is not top and not closest(name, top, 0.7):
        return f"{unknown}; start each shape or group with '- ', and name it with label"
    if name == "name" and "label" in keys:
        return f"{unknown}; did you mean label?"
    if name in top and not closest(name, keys, 0.8):
        return f"{quoted(text)} does not belong here; move it to the top level of the job"
    for section in ("timing", "slurm", "shapes"):
        if name in (top[section].keys or {}) and name not in top:
            return f"{quoted(text)} does not belong here; move it under {section}"
    words = {word: ours for word, ours in _OUR_WORDS.items() if ours.split(":")[0] in keys}
    if "samples" in keys:
        words |= {word: "samples" for word, ours in _OUR_WORDS.items() if "samples" in ours}
    if guess := closest(name, [*keys, *words]):
        return f"{unknown}; did you mean {words.get(guess, guess)}?"
    return f"{unknown}; the keys here are {', '.join(keys)}"


def _variant_advice(text: str) -> str:
    """Return how to compare what a user has put into a variant, where it does not belong."""
    if _key_name(text) in shape_rules():
        return "; to compare a case setting, list its values, and use compare --between"
    if text.isupper():
        return f"; for a variable, write env: {{{text}: ...}}"
    return ""


def _refuse_thousands(items: list[Node], in_json: bool) -> None:
    """Raise ValueError if a comma with no space after it may mark thousands.

    YAML reads ``[1,024]`` as two numbers. A comma is in doubt if a zero follows it, if the line's
    other commas have spaces, or if it makes a power of two, as in ``[16,384]``. Compact JSON has no
    spaces by design, so that last sign does not count there. ``[64,128]`` shows none of them.
    """
    neighbours = [
        (left, right)
        for left, right in itertools.pairwise(items)
        if isinstance(left, Scalar) and isinstance(right, Scalar) and left.line == right.line
    ]
    unspaced = [
        (left.text, right.text)
        for left, right in neighbours
        if right.column == left.column + len(left.text) + 1
    ]
    others_have_spaces = len(unspaced) < len(neighbours)
    for left, right in unspaced:
        match = _THOUSANDS.search(f"{left[-4:]},{right[:4]}")
        if not match:
            continue
        joined = int(match[0].replace(",", ""))
        looks_joined = others_have_spaces or (joined.bit_count() == 1 and not in_json)
        are_numbers = match[0] == f"{left},{right}"  # And not shapes, as in 8x8x8,192x4x4.
        if right.startswith("0") or (are_numbers and looks_joined):
            raise ValueError(
                f"the comma in {match[0]} could mark thousands or separate two numbers; "
                f"write {joined}, or put a space after the comma"
            )
