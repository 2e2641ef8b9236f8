"""Pictures, drawn from plain numbers and text.

`style` is what all share, and saves them. `figure`, `axes` and `lines` are the parts from which
`results.charts` builds the charts of results. The other modules draw one picture each.
"""
