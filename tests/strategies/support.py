"""The shipped examples, with a few words changed."""

from tests.engine.support import CHECKOUT, run

POLICY = (CHECKOUT / "examples" / "my_policy.py").read_text("utf-8")
ADVERSARY = (CHECKOUT / "examples" / "my_adversary.py").read_text("utf-8")
SCORE = "return float(s.mean[v, lane] + s.error[v, lane] * s.scale * math.sqrt(math.log(t)))"


def edited(text, *changes):
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def saved(folder, text, name="mine.py"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


def cell(text, scope=None, file="<string>"):
    """Run `text` as a notebook would, where no file holds the source."""
    scope = {"__name__": "__main__"} if scope is None else scope
    exec(compile(text, file, "exec"), scope)
    return scope


def regret(policy, **options):
    options = {"epochs": 300, "seeds": 4} | options
    return run("ring", policy, **options)[0].final().tolist()
