"""Walks with no learner: first-visit estimates, the distribution of lengths, and the walks."""

from fastwalk.sampling.samples import Sample, sample

__all__ = ["Sample", "sample"]
