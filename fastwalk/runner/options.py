"""The options of a run, each declared once.

A field of `Conditions`, `Sampling` or `Execution` is a keyword of `fastwalk.run` and a flag of its
command. Those of the first two are also keys of a sweep file. `Options` has them all. This module
loads no NumPy, so that `--help` answers at once.
"""

import dataclasses
import functools
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

from fastwalk import files, specs
from fastwalk.engine.quantities import RECORDS
from fastwalk.errors import FastwalkError, unknown

MAX_SEEDS = 100_000_000  # A summary holds a number for each seed, a few times over.
MAX_THREADS = 4096
MAX_CHECKPOINTS = 100_000
_FORMS = "Write a count such as 100, or linear:100, or epochs such as 100,500,1000."

Function = TypeVar("Function", bound=Callable[..., Any])
Reader = Callable[[Any, str], Any]  # from a value as given, and its name for messages


class Option(NamedTuple):
    """All that Python, the command line and a sweep file need to know of an option."""

    default: Any
    usage: str  # any short flag and the value's name, as in "-T COUNT"
    help: str
    read: Reader = lambda value, name: value
    choices: tuple[str, ...] = ()
    repeatable: bool = False

    def checked(self, value: Any, name: str) -> Any:
        """Return `value` as the run needs it. A repeatable option takes one value or several."""
        if value is None and self.default is None:
            return None
        if self.repeatable:
            single = self._replace(repeatable=False)
            return tuple(single.checked(each, name) for each in several(value))
        if self.choices and value not in self.choices:
            raise unknown(name, str(value), self.choices)
        return self.read(value, name)


def _option(*declaration: Any, **settings: Any) -> Any:
    option = Option(*declaration, **settings)
    return dataclasses.field(default=option.default, metadata={"option": option})


def _count(least: int = 1, most: int = 2**63 - 1) -> Reader:
    return functools.partial(specs.count, least=least, most=most)


def _flag(value: Any, name: str) -> bool:
    if value not in (True, False, None):
        raise FastwalkError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def _shard(value: Any, name: str) -> Any:
    from fastwalk.results.shards import Shard

    return Shard.read(value)


def several(given: Any) -> list[Any]:
    """Return, as a list, what may be given as one thing, as several or as None."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


class Precision(NamedTuple):
    """How close to a mean both ends of its interval must come."""

    amount: float
    in_percent: bool

    @classmethod
    def read(cls, given: object, name: str) -> Self:
        """Read "2%", which is a share of the mean, or a number in regret's own units."""
        text = str(given).strip()
        try:
            amount = specs.number(text.removesuffix("%"), name)
        except FastwalkError:
            amount = 0
        if amount <= 0:
            raise FastwalkError(
                f"{name} must be a share of the mean such as 2% or 0.5%, or an amount of regret "
                f"such as 5, and above 0, not {given!r}."
            )
        return cls(amount, text.endswith("%"))

    def __str__(self) -> str:
        return specs.spell(self.amount) + "%" * self.in_percent

    def distance(self, mean: float) -> float:
        """Return how far from this mean an end of its interval may lie."""
        return self.amount * abs(mean) / 100 if self.in_percent else self.amount


class Checkpoints(NamedTuple):
    """The epochs at which curves are kept: so many with a spacing, or else the `chosen` ones."""

    size: int
    spacing: str = "log"
    chosen: tuple[int, ...] = ()

    @classmethod
    def read(cls, given: Any, name: str = "checkpoints") -> Self:
        """Read what a user wrote."""
        spacing = "log"
        if isinstance(given, str) and ":" in given:
            spacing, _, given = given.strip().lower().partition(":")
        elif isinstance(given, str) and "," in given:
            if re.search(r",0\d\d(,|$)|^\d,\d{3}$", given.strip()):  # Commas may mark thousands.
                raise FastwalkError(
                    f"checkpoints {given} could be read two ways. Write a number without commas, "
                    'as 1000, and put a space after each comma of a list, as "1, 100".'
                )
            given = given.strip().removesuffix(",").split(",")
        if spacing.strip() not in ("linear", "log"):
            raise FastwalkError(f"checkpoints can't be spaced as {spacing!r}. {_FORMS}")
        is_list = isinstance(given, Iterable) and not isinstance(given, str)
        if not is_list or getattr(given, "ndim", None) == 0:
            return cls(_checkpoint_count(given), spacing.strip())
        chosen = sorted({specs.count(epoch, "each of the checkpoints") for epoch in given})
        if not chosen:
            raise FastwalkError(f"the list of checkpoints is empty. {_FORMS}")
        return cls(_checkpoint_count(len(chosen)), chosen=tuple(chosen))

    def epochs(self, horizons: Collection[int]) -> dict[int, list[int]]:
        """Return their epochs for each horizon, which they end at.

        All have the same number, so a horizon that is too short for them has zeros first.
        """
        longest = max(horizons)
        if (last := max(self.chosen, default=longest)) > longest:
            raise FastwalkError(f"the checkpoint {last:,} is past the horizon, {longest:,}.")
        size = _checkpoint_count(self.size + (last < longest))
        found = {horizon: [*self._before(horizon), horizon] for horizon in horizons}
        return {horizon: [0] * (size - len(own)) + own for horizon, own in found.items()}

    def _before(self, horizon: int) -> list[int]:
        size = min(self.size, horizon)
        if self.chosen:
            return [epoch for epoch in self.chosen if epoch < horizon]
        if self.spacing == "linear":
            return [step * horizon // size for step in range(1, size)]
        # Where log-spaced epochs would collide they step by 1, and the rest spread out again.
        epochs, last = [], 0
        for left in range(size, 1, -1):
            last = max(last + 1, round(last * (horizon / max(last, 1)) ** (1 / left)))
            last = min(last, horizon - left + 1)
            epochs.append(last)
        return epochs


def _checkpoint_count(given: object) -> int:
    return specs.count(given, "checkpoints", most=MAX_CHECKPOINTS)


@dataclass(frozen=True, kw_only=True)
class Group:
    """A group of options."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {field.name: field.metadata["option"] for field in dataclasses.fields(cls)}

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        """Check this group's options among the `given` ones, and fill in the defaults."""
        values = {
            name: option.checked(given.get(name, option.default), name)
            for name, option in cls.declared().items()
        }
        return cls(**values)


@dataclass(frozen=True, kw_only=True)
class Conditions(Group):
    """What a policy is run under. In a sweep, a list of values is an axis.

    One that needs no loading, such as `delay`, goes to the field of `Experiment` with its name.
    """

    adversary: Any = _option(
        None,
        "-a ADVERSARY",
        "Who sets the lengths in each epoch, or none.  [default: the graph's own, if any]",
    )
    epochs: int = _option(100_000, "-T COUNT", "The horizon.", _count())
    then: tuple[Any, ...] = _option(
        (), "GRAPH", "A graph of the same labels, to take turns with the first.", repeatable=True
    )
    period: int | None = _option(
        None, "EPOCHS", "The length of a graph's turn.  [default: one equal turn each]", _count()
    )
    delay: int = _option(0, "EPOCHS", "A walk reaches the policy this many epochs late.", _count(0))
    batch: int = _option(1, "EPOCHS", "Walks reach the policy in batches of this many.", _count())
    split: bool = _option(
        False,
        "",
        "Clone the seeds that add regret and thin the rest, which finds a heavy-tailed mean "
        "sooner. Each row is then the mean of an ensemble.",
        _flag,
    )
    playable: tuple[str, ...] | None = _option(
        None, "NODE", "Play only these nodes.", lambda label, name: str(label), repeatable=True
    )


@dataclass(frozen=True, kw_only=True)
class Sampling(Group):
    """Which seeds are run, and what is kept of each. A sweep has one value of each."""

    seeds: int = _option(
        None,
        "-n COUNT",
        "Independent runs of each policy, or with a precision the most.  "
        "[default: 1,000, or at most 10,000,000]",
        _count(most=MAX_SEEDS),
    )
    precision: Precision | None = _option(
        None,
        "P%|REGRET",
        "Add seeds until both ends of final regret's 95% interval are this close to its mean: "
        "a share such as 2%, or an amount of regret.",
        Precision.read,
    )
    seed: int = _option(0, "ROOT", "The root seed.", _count(0))
    checkpoints: Checkpoints = _option(
        100,
        "N|linear:N|EPOCHS",
        "The epochs to keep regret at: N log-spaced, N evenly spaced, or as in 100,500,1000.",
        Checkpoints.read,
    )
    record: tuple[str, ...] = _option(
        (), "", "Keep this beside regret.", choices=RECORDS, repeatable=True
    )

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        options = super().read(given)
        usual = 10_000_000 if options.precision else 1_000
        in_order = tuple(name for name in RECORDS if name in options.record)
        return dataclasses.replace(options, seeds=options.seeds or usual, record=in_order)


@dataclass(frozen=True, kw_only=True)
class Execution(Group):
    """Where the work is done and its results go. None of this changes a number but `device`."""

    out: str | os.PathLike[str] | None = _option(
        None, "-o FILE", "The results file. It is resumed or extended."
    )
    overwrite: bool = _option(False, "", "Start the results file afresh.")
    replace: bool = _option(False, "", "Start afresh only what has changed in it.")
    shard: Any = _option(
        None, "I/N", "Do share I of N, from 0, into a file of its own. `merge` joins them.", _shard
    )
    threads: int | None = _option(
        None, "COUNT", "How many to run on.  [default: all cores]", _count(most=MAX_THREADS)
    )
    scheduler: str | None = _option(None, "ADDRESS", "Run on the Dask cluster at this address.")
    executor: Any = _option(None, "", "Run on this `concurrent.futures.Executor` or Dask `Client`.")
    device: str = _option("cpu", "", "What to simulate on.", choices=("cpu", "cuda"))
    checked: bool = _option(False, "", "Run plug-ins as plain Python, to debug them.")
    progress: bool = _option(True, "", "Show progress on standard error.")

    def __post_init__(self) -> None:
        if self.shard and self.out is None:
            raise FastwalkError("a shard needs a file of its own. Name it with -o, or out=.")
        if self.scheduler is not None and self.executor is not None:
            raise FastwalkError("give a scheduler or an executor, not both.")
        if self.scheduler is not None and self.threads is not None:
            raise FastwalkError(
                "a scheduler's workers bring their own threads. Leave out --threads, and start "
                "each with `dask worker --nthreads`."
            )
        if self.checked and self.device != "cpu":
            raise FastwalkError("a checked run is in plain Python, on the CPU. Leave out --device.")

    @property
    def path(self) -> Path | None:
        return None if self.out is None else files.as_path(self.out, "a results file")


@dataclass(frozen=True, kw_only=True)
class Options(Execution, Sampling, Conditions):
    """All the options of a run. Jobs take their conditions from a `Grid`, and not from here."""


OPTIONS = Options.declared()


def all_but(*names: str, among: Iterable[str] = OPTIONS) -> list[str]:
    """Return the names of the options, less these."""
    return [name for name in among if name not in names]


def takes(names: Iterable[str]) -> Callable[[Function], Function]:
    """Let a function's `**options` be these options alone, and list them in its `help`."""

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        lines = [inspect.getdoc(function) or "", "", "Options:"]
        for name in names:
            option, kind = OPTIONS[name], inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, kind, default=option.default))
            lines += textwrap.wrap(f"  {name}: {option.help}", 92, subsequent_indent=" " * 6)
        signature = signature.replace(parameters=parameters)

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)  # An unknown keyword raises TypeError.
            return function(*arguments, **keywords)

        checked.__doc__, vars(checked)["__signature__"] = "\n".join(lines), signature
        return cast(Function, checked)

    return declare


def playable_labels(named: Iterable[str], file: Path | None) -> list[str] | None:
    """Return the labels that are named or that `file` lists, or None if neither is given."""
    if file is None:
        return list(named) or None
    from fastwalk.tables import read_labels

    return list(dict.fromkeys([*named, *read_labels(file)]))
