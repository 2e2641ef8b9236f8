"""Fails unless a quick reproduction gave the verdicts that docs/paper.md states.

fastwalk reproduce --quick -o FOLDER --format json | python -m tests.paper.expected
"""

import json
import re
import sys

from tests.docs import DOCS


def documented():
    """Each claim in the table of verdicts, with its verdict there."""
    row = r"^\| ([^|]+?) \| (consistent|contradicted|out of reach) \|$"
    return dict(re.findall(row, (DOCS / "paper.md").read_text("utf-8"), re.MULTILINE))


def quick():
    """One of the quick run's 160 seeds passes Theorem 6's bound, which leaves the risk unsure."""
    return documented() | {"Theorem 6, corrected algorithm: the bound": "out of reach"}


def differences(findings):
    wanted, found = quick(), {row["claim"]: row["verdict"] for row in findings}
    return [
        f"{claim}: expected {wanted.get(claim, 'nothing')}, and got {found.get(claim, 'nothing')}."
        for claim in wanted | found
        if wanted.get(claim) != found.get(claim)
    ]


if __name__ == "__main__":
    if wrong := differences(json.load(sys.stdin)):
        sys.exit("\n".join(wrong))
    print(f"All {len(quick())} verdicts are as expected.")
