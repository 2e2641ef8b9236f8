"""Experiments as tables and plots see them: pooled if that was asked for, and named."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from fastwalk import specs
from fastwalk.errors import FastwalkError, unknown
from fastwalk.results.identity import ALL, CONDITIONS, NO_ADVERSARY, PARTS, NamedPart, phrase
from fastwalk.results.selection import Group, alike, conditions_used, full_name, pool, values_of


class Study:
    """What a table or plot is of: a `quantity` of the `chosen` experiments, pooled `over` settings.

    Names come from the `whole` set of results, so that a selection doesn't change them. `of_rules`
    says that the results are those of `identify`.
    """

    def __init__(
        self,
        chosen: Sequence[Group],
        whole: Sequence[Group],
        swept: Sequence[str],
        of_rules: bool,
        quantity: str | None,
        confidence: float,
        over: str | Iterable[str] | None,
        labels: Mapping[str, str] | None,
    ) -> None:
        self.of_rules, self.confidence = of_rules, confidence
        self.quantity = quantity or ("stopped" if of_rules else "regret")
        asked = [over] if isinstance(over, str) else list(over or ())
        self.over = tuple(dict.fromkeys(full_name(chosen, name) for name in asked))
        self.chosen, self.groups = chosen, _pooled(chosen, self.over) if self.over else chosen
        # What tells experiments apart, beyond their parts and horizons.
        self.columns = [
            name
            for name in dict.fromkeys([*swept, *conditions_used(chosen)])
            if name not in self.over and name.partition(".")[0] not in self.over
        ]
        self._whole, self._labels = whole, dict(labels or {})
        self.check_names("label", self._labels)

    def words(self, group: Group, without: Sequence[str] = ()) -> dict[str, NamedPart]:
        """How to name each field of a group's identity that is worth naming."""
        identity, hidden = group.identity, (*group.over, *without)
        words = {kind: self.part(group, kind, without) for kind in PARTS if kind not in without}
        if words.get("adversary") == NO_ADVERSARY:
            del words["adversary"]
        for name in (*CONDITIONS, "epochs"):
            value = identity.setting(name)
            shown = name == "epochs" or (name in self.columns and value not in (None, "none"))
            if shown and name not in hidden:
                words[name] = NamedPart(phrase(name, value))
        return {kind: word for kind, word in words.items() if word != ALL}

    def part(self, group: Group, kind: str, without: Sequence[str] = ()) -> NamedPart:
        """Beside "ucb:scale=0.1", plain "ucb" reads better as "ucb:scale=1"."""
        part: NamedPart = getattr(group.identity, kind)
        defaults = self._defaults.get((kind, part.name))
        if not defaults and not without:
            return part
        hidden = (*group.over, *without)
        given = ((defaults or {}) | dict(part.given)).items()
        return NamedPart(part.name, tuple([p for p in given if f"{kind}.{p[0]}" not in hidden]))

    def label(self, word: NamedPart) -> str:
        """A label for "ucb" also makes "ucb:scale=1" into "That label (scale=1)"."""
        text = str(word)
        if text in self._labels or word.name not in self._labels:
            return str(self._labels.get(text, text))
        return f"{self._labels[word.name]} ({', '.join(map('='.join, word.given))})"

    def check_names(self, option: str, names: Iterable[str]) -> None:
        """Refuse a label or colour for something that isn't there."""
        if names := list(names):
            words = dict.fromkeys(w for group in self.groups for w in self.words(group).values())
            known = dict.fromkeys(text for word in words for text in (str(word), word.name))
            for name in names:
                if name not in known:
                    raise unknown(f"name to {option}", str(name), known)

    @functools.cached_property
    def _defaults(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each part's name, the defaults of the parameters that some of its experiments set.

        A default that follows from the graph or the horizon has no one value, and is left out.
        """
        found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for kind in PARTS:
            by_name = defaultdict(lambda: defaultdict(list))  # type: ignore[var-annotated]
            for group in self._whole:
                part = getattr(group.identity, kind)
                by_name[part.name][tuple([key for key, _ in part.given])].append(group)
            for name, by_keys in by_name.items():
                for key in dict.fromkeys(key for keys in by_keys for key in keys):
                    unset = (o for keys in by_keys if key not in keys for o in by_keys[keys])
                    if len(values := values_of(unset, f"{kind}.{key}")) == 1:
                        found[kind, name][key] = _spell(values[0])
        return dict(found)


def _pooled(groups: Sequence[Group], over: Sequence[str]) -> list[Group]:
    if "epochs" in over:
        raise FastwalkError("horizons can't be pooled. Choose one, or fit exponents.")
    for name in over:
        rest = [other for other in over if other != name]
        if len(alike(groups, but=over)) == len(alike(groups, but=rest)):
            raise FastwalkError(
                f"there is nothing to pool: no two experiments differ only in {name}. Sweep it."
            )
    return [pool(members, over) for members in alike(groups, but=over)]


def _spell(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else specs.spell(value)
