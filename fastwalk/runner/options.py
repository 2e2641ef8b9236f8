"""The options of a run, each declared once.

A field of `Conditions`, `Sampling` or `Execution` is a keyword of `fastwalk.run` and a flag of its
command. Those of the first two are also keys of a sweep file. This module loads no NumPy, so that
`--help` answers at once.
"""

import dataclasses
import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, cast

from fastwalk import files, specs
from fastwalk.engine.quantities import RECORDS
from fastwalk.errors import FastwalkError, unknown
from fastwalk.runner.checkpoints import Checkpoints

if TYPE_CHECKING:
    from fastwalk.results.shards import Shard

MAX_SEEDS = 100_000_000  # A summary holds a number for each seed, a few times over.
MAX_THREADS = 4096
_USUAL_SEEDS = 1_000
_USUAL_MOST_SEEDS = 10_000_000  # when a precision decides how many are run

Function = TypeVar("Function", bound=Callable[..., Any])
Reader = Callable[[Any, str], Any]  # from a value as given, and its name for messages


class Option(NamedTuple):
    """All that Python, the command line and a sweep file need to know of an option."""

    default: Any
    help: str
    read: Reader = lambda value, name: value
    short: str = ""  # a second flag, such as -T
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    repeatable: bool = False

    def checked(self, value: Any, name: str) -> Any:
        """`value` as the run needs it. A repeatable option may be given one value or several."""
        if value is None and self.default is None:
            return None
        values = [
            self.read(each, name) for each in (several(value) if self.repeatable else [value])
        ]
        for each in values:
            if self.choices and each not in self.choices:
                raise unknown(name, str(each), self.choices)
        return tuple(values) if self.repeatable else values[0]


def _option(default: Any, help: str, **settings: Any) -> Any:
    option = Option(default, help, **settings)
    return dataclasses.field(default=default, metadata={"option": option})


def _count(least: int = 1, most: int = 2**63 - 1) -> Reader:
    return functools.partial(specs.count, least=least, most=most)


def _flag(value: Any, name: str) -> bool:
    if value not in (True, False, None):
        raise FastwalkError(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def several(given: Any) -> list[Any]:
    """What may be given as one thing, as several or as None, in a list."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [] if given is None else [given]
    return list(given)


class Precision(NamedTuple):
    """How close to a mean both ends of its interval must come."""

    amount: float
    in_percent: bool

    @classmethod
    def read(cls, given: object, name: str) -> Self:
        """From "2%", which is a share of the mean, or a number in regret's own units."""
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
        """How far from this mean an end of its interval may lie."""
        return self.amount * abs(mean) / 100 if self.in_percent else self.amount


@dataclass(frozen=True, kw_only=True)
class Options:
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
class Conditions(Options):
    """What a policy is run under. In a sweep, a list of values is an axis.

    One that needs no loading, such as `delay`, goes to the field of `Experiment` with its name.
    """

    adversary: Any = _option(
        None,
        "Who sets the lengths in each epoch, or none.  [default: the graph's own, if any]",
        short="-a",
        metavar="ADVERSARY",
    )
    epochs: int = _option(100_000, "The horizon.", read=_count(), short="-T", metavar="COUNT")
    then: tuple[Any, ...] = _option(
        (),
        "A graph with the same labels, which takes turns with the first.",
        metavar="GRAPH",
        repeatable=True,
    )
    period: int | None = _option(
        None,
        "How long each graph's turn lasts.  [default: one equal turn each]",
        read=_count(),
        metavar="EPOCHS",
    )
    delay: int = _option(
        0, "A walk reaches the policy this many epochs late.", read=_count(0), metavar="EPOCHS"
    )
    batch: int = _option(
        1,
        "Walks reach the policy only when a batch of this many ends.",
        read=_count(),
        metavar="EPOCHS",
    )
    split: bool = _option(
        False,
        "Clone the seeds that add regret and thin the rest, which finds a heavy-tailed mean "
        "sooner. Each row is then the mean of an ensemble.",
        read=_flag,
    )
    playable: tuple[str, ...] | None = _option(
        None,
        "Play only these nodes.",
        read=lambda label, name: str(label),
        metavar="NODE",
        repeatable=True,
    )


@dataclass(frozen=True, kw_only=True)
class Sampling(Options):
    """Which seeds are run, and what is kept of each. A sweep has one value of each."""

    seeds: int = _option(
        None,
        f"Independent runs of each policy, or with a precision the most.  "
        f"[default: {_USUAL_SEEDS:,}, or at most {_USUAL_MOST_SEEDS:,}]",
        read=_count(most=MAX_SEEDS),
        short="-n",
        metavar="COUNT",
    )
    precision: Precision | None = _option(
        None,
        "Add seeds until both ends of final regret's 95% interval are this close to its mean: "
        "a share such as 2%, or an amount of regret.",
        read=Precision.read,
        metavar="P%|REGRET",
    )
    seed: int = _option(0, "The root seed.", read=_count(0), metavar="ROOT")
    checkpoints: Checkpoints = _option(
        100,
        "The epochs to keep regret at: N log-spaced, N evenly spaced, or as in 100,500,1000.",
        read=lambda given, name: Checkpoints.read(given),
        metavar="N|linear:N|EPOCHS",
    )
    record: tuple[str, ...] = _option(
        (), "Keep this beside regret.", choices=RECORDS, repeatable=True
    )

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Self:
        sampling = super().read(given)
        usual = _USUAL_MOST_SEEDS if sampling.precision else _USUAL_SEEDS
        in_order = tuple(name for name in RECORDS if name in sampling.record)
        return dataclasses.replace(sampling, seeds=sampling.seeds or usual, record=in_order)


@dataclass(frozen=True, kw_only=True)
class Execution(Options):
    """Where the work is done and its results go. None of this changes a number but `device`."""

    out: str | os.PathLike[str] | None = _option(
        None, "The results file. It is resumed or extended.", short="-o"
    )
    overwrite: bool = _option(False, "Start the results file afresh.")
    replace: bool = _option(False, "Start afresh only what has changed in it.")
    shard: str | tuple[int, int] | None = _option(
        None,
        "Do share I of N, counted from 0, into a file of its own. `merge` joins them.",
        metavar="I/N",
    )
    threads: int | None = _option(
        None,
        "How many to run on.  [default: all cores]",
        read=_count(most=MAX_THREADS),
        metavar="COUNT",
    )
    scheduler: str | None = _option(
        None, "Run on the Dask cluster at this address.", metavar="ADDRESS"
    )
    executor: Any = _option(None, "Run on this `concurrent.futures.Executor` or Dask `Client`.")
    device: str = _option("cpu", "What to simulate on.", choices=("cpu", "cuda"))
    checked: bool = _option(False, "Run plug-ins as plain Python, to debug them.")
    progress: bool = _option(True, "Show progress on standard error.")

    def __post_init__(self) -> None:
        if self.share and self.out is None:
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
    def share(self) -> "Shard | None":
        from fastwalk.results.shards import Shard

        return None if self.shard is None else Shard.read(self.shard)

    @property
    def path(self) -> Path | None:
        return None if self.out is None else files.as_path(self.out, "a results file")


OPTIONS = Conditions.declared() | Sampling.declared() | Execution.declared()


def all_but(*names: str, among: Iterable[str] = OPTIONS) -> list[str]:
    """The names of the options, less these."""
    return [name for name in among if name not in names]


def takes(names: Iterable[str]) -> Callable[[Function], Function]:
    """Let a function's `**options` be these options alone, and list them in its `help`."""
    options = {name: OPTIONS[name] for name in names}

    def declare(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=option.default)
            for name, option in options.items()
        ]
        signature = signature.replace(parameters=parameters)

        @functools.wraps(function)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            signature.bind(*arguments, **keywords)  # An unknown keyword raises TypeError.
            return function(*arguments, **keywords)

        lines = [
            textwrap.fill(
                f"{name}: {option.help}", 92, initial_indent="  ", subsequent_indent=" " * 6
            )
            for name, option in options.items()
        ]
        checked.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Options:", *lines])
        vars(checked)["__signature__"] = signature
        return cast(Function, checked)

    return declare


def playable_labels(named: Iterable[str], file: Path | None) -> list[str] | None:
    """The labels that are named or that `file` lists, or None if neither is given."""
    if file is None:
        return list(named) or None
    from fastwalk.tables import read_labels

    return list(dict.fromkeys([*named, *read_labels(file)]))
