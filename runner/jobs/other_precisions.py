"""Gives a job's shapes the precisions of ``--precision``, in place of their own."""

from collections.abc import Iterator, Sequence

from runner.jobs.expand import Scope, combinations, take_types
from runner.jobs.mistakes import Place
from runner.jobs.sweeps import Sweep
from runner.jobs.validate import Settings
from runner.model.precision import Precision
from runner.model.settings import SettingError

#: The settings that were chosen for a shape's own precision, and would mislead in another.
_SPEED_KEYS = ("min_tflops", "algorithm")
_TYPE_KEYS = ("out_type", "compute_type", "scaling")


class OtherPrecisions:
    """Replaces precisions. A shape that has the wanted one already keeps all its settings."""

    def __init__(self, wanted: Sequence[str], place: Place) -> None:
        self._wanted = wanted
        self._level = Settings(place)
        self._level["precisions"] = list(wanted)
        #: The keys that some shape lost.
        self.dropped: dict[str, None] = {}

    def applied_to(self, shapes: Sequence[Scope]) -> Iterator[Scope]:
        """Yield each shape in each precision. Shapes that differed only in types become one."""
        kept = [{name: self._as_own(shape, name) for name in self._wanted} for shape in shapes]
        own = {
            (name, _outline(shape))
            for shape, by_name in zip(shapes, kept, strict=True)
            for name, found in by_name.items()
            if found
        }
        first_types: dict[tuple[str, str], str] = {}
        for shape, by_name in zip(shapes, kept, strict=True):
            outline = _outline(shape)
            types = repr([shape.values.get(key) for key in ("precisions", *_TYPE_KEYS)])
            for name in self._wanted:
                key = name, outline
                if found := by_name[name]:
                    yield found
                elif key not in own and first_types.setdefault(key, types) == types:
                    tied = _TYPE_KEYS if "precisions" in shape.values else ()
                    left_out = (*_SPEED_KEYS, *tied)
                    self.dropped |= dict.fromkeys(each for each in left_out if each in shape.values)
                    yield self._changed(shape, name, left_out)

    def _as_own(self, shape: Scope, name: str) -> Scope | None:
        """Return the shape in this precision if it has that already, in whatever spelling."""
        if name in _own_names(shape):
            return self._changed(shape, name, ())
        if "model" in shape.values and "precisions" not in shape.values:
            return None
        own = _types_of(shape)
        for left_out in ((), _TYPE_KEYS):
            changed = self._changed(shape, name, left_out)
            if (types := _types_of(changed)) and types <= own:
                return changed
        return None

    def _changed(self, shape: Scope, name: str, left_out: tuple[str, ...]) -> Scope:
        values = {key: value for key, value in shape.values.items() if key not in left_out}
        if values.get("precisions") != name:
            values["precisions"] = Sweep(([name],))
        return Scope(values, (*shape.levels, self._level))


def _own_names(shape: Scope) -> list[str]:
    """Return the precisions that a shape has by name. A model's may follow its checkpoint."""
    own = shape.values.get("precisions", None if "model" in shape.values else "fp32")
    return [name for name in (own if isinstance(own, Sweep) else [own]) if isinstance(name, str)]


def _types_of(shape: Scope) -> set[tuple[Precision, str]]:
    """Return the precisions and scalings of a shape's cases, or none if it has a mistake."""
    given = {key: shape.values[key] for key in ("precisions", *_TYPE_KEYS) if key in shape.values}
    try:
        return {take_types(dict(settings), shape) for settings in combinations(given)}
    except SettingError:
        return set()


def _outline(shape: Scope) -> str:
    """Return, as text, those of a shape's settings that have nothing to do with its precision."""
    left_out = ("precisions", *_TYPE_KEYS, *_SPEED_KEYS)
    return repr([(key, shape.values[key]) for key in sorted(shape.values) if key not in left_out])
