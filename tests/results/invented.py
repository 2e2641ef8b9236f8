"""Results with chosen numbers, for the tests of analysis."""

import numpy as np

from fastwalk.results import Results
from fastwalk.results.contents import Contents, Entry, Identity, NamedPart, Reader

EPOCH = (10, 30, 100)


def experiment(regret, policy="p", graph="g", adversary="none", *, epoch=EPOCH, **more):
    """`regret` is [seed, checkpoint], or [seed] for a curve that rises evenly to that.

    `more` holds conditions, such as delay=5, and `defaults`: parameters that the names leave out.
    """
    parts = [NamedPart.parse(name) for name in (graph, policy, adversary)]
    parameters = more.pop("defaults", {}) | {
        f"{kind}.{key}": float(text)
        for kind, part in zip(("graph", "policy", "adversary"), parts, strict=True)
        for key, text in part.given
    }
    more["then"] = tuple(map(NamedPart.parse, more.get("then", ())))
    regret, epoch = np.array(regret, float), np.array(epoch)
    entry = Entry(
        Identity(*parts, int(epoch[-1]), **more),
        {},
        epoch,
        parameters,
        "cpu",
        "",
        "",
        1,
        len(regret),
    )
    return entry, regret if regret.ndim == 2 else np.outer(regret, epoch / epoch[-1])


def invent(*experiments, **records):
    """A seed whose regret is NaN is unfinished, and its place holds rubbish."""
    entries, regret = zip(*experiments, strict=True)
    regret = np.array(regret)
    arrays = {"regret": np.nan_to_num(regret, nan=1e99), "done": ~np.isnan(regret).any(axis=2)}
    contents = Contents(entries, 0, tuple(records), ())
    arrays |= {name: np.array(rows) for name, rows in records.items()}
    return Results(Reader(contents, arrays, {}))
