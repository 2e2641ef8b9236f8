"""Pictures, drawn from plain numbers and text.

`style` is what all share, and saves them. `figure`, `axes` and `charts` draw results, which
`results.plotting` feeds to them. The other modules draw one picture each.
"""
