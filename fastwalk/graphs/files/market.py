"""Matrix Market files. Nodes are numbered from 1, as the file numbers them."""

import io

import numpy as np

from fastwalk.errors import FastwalkError
from fastwalk.graphs.edges import check_size
from fastwalk.graphs.files.building import FileEdges, GraphOptions
from fastwalk.tables.textfile import LINE, TextFile

_WEIGHTS = {"pattern": "none", "integer": "count", "real": "probability", "double": "probability"}


def read(file: TextFile, options: GraphOptions) -> FileEdges | None:
    if not any(line.lower().lstrip("% ").startswith("matrixmarket") for line in file.head):
        if file.name.lower().removesuffix(".gz").endswith(".mtx"):
            raise FastwalkError(f"{file.name} doesn't start with a %%MatrixMarket line.")
        return None
    from scipy import sparse
    from scipy.io import mminfo, mmread

    # SciPy wants the banner just so, and would read 0,5 as 0 and stop at a stray letter.
    line = LINE.str.strip_chars().str.replace(r"(?i)^%*\s*MatrixMarket", "%%MatrixMarket")
    file = file.rewritten(line.str.replace(r"(\d),(\d+(?:[eE][-+]?\d+)?)$", "$1.$2"))
    number = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    sound = LINE.str.contains(rf"^(?:%.*|(?:\d+\s+\d+\s+)?{number}|\d+\s+\d+|)$")
    odd = file.lines().filter(~sound).head(1).collect()
    if len(odd):
        raise FastwalkError(
            f"{file.name}, line {odd['number'][0]}: {odd['line'][0][:60]!r} isn't an entry of a "
            "real Matrix Market matrix."
        )
    data = file.data.lstrip()
    try:
        rows, columns, entries, _, field, _ = mminfo(io.BytesIO(data))
        if rows != columns or field not in _WEIGHTS:
            raise ValueError(f"it must be square and real, not {rows} × {columns} and {field}")
        check_size(rows, entries)
        matrix = sparse.coo_array(mmread(io.BytesIO(data)), dtype=np.float64)
    except (ValueError, OverflowError) as error:
        raise FastwalkError(f"{file.name}: {str(error).rstrip('.')}.") from None
    if not ((matrix.data >= 0) & np.isfinite(matrix.data)).all():
        raise FastwalkError(f"{file.name} has an entry that is negative or not finite.")
    matrix.eliminate_zeros()
    weights = options.weights or _WEIGHTS[field]
    if options.weights is None and weights == "probability" and matrix.sum(axis=1).max() > 1.01:
        raise FastwalkError(
            f"{file.name}: row {matrix.sum(axis=1).argmax() + 1} sums to more than 1, so these "
            "aren't probabilities. If they are relative weights, add the option weights=count."
        )
    labels = [str(node + 1) for node in range(rows)]
    edges = matrix.row, matrix.col, matrix.data
    return FileEdges(labels, *edges, weights, from_matrix=weights != "none")
