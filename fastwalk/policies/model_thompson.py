"""Thompson sampling over chains. At each refit, draw every row as Gamma(C_ij) weights on the edges
seen, plus Exp(1) on a phantom exit of length 1.5·max μ̂. Play that chain's best node.

`scale` multiplies how far each drawn value lies from μ̂.
"""

from dataclasses import dataclass

from fastwalk.arrays import Words
from fastwalk.policies.base import Problem, Scaled
from fastwalk.policies.model import Model, ModelBased, fit, solve
from fastwalk.rng import exponential, gamma


@dataclass(frozen=True)
class ModelThompson(ModelBased, Scaled[Model]):
    """Learns the chain, and plays the best node of a chain drawn around it."""

    name = "model-thompson"

    def start(self, problem: Problem, lanes: int) -> Model:
        return super().start(problem, lanes)._replace(scale=self.scale)

    @staticmethod
    def prepare(s: Model, lane: int, t: int, rng: Words) -> None:
        if not s.stale[lane]:
            return
        top, nodes = fit(s, lane), s.step.shape[1]
        fitted = s.spread  # This rule has no other use for that array.
        for v in range(len(fitted)):
            fitted[v, lane] = s.value[v, lane]
        for i in range(nodes):
            total = exponential(rng, lane)
            length = total * 1.5 * top
            for j in range(nodes + 1):
                count, weight = s.counts[lane, i, j], 0.0
                if count:
                    weight = gamma(rng, lane, count)
                    total += weight
                    length += weight * s.lengths[lane, i, j] / count
                if j < nodes:
                    s.matrix[lane, i, j] = weight
            s.step[lane, i] = length / total
            for j in range(nodes):
                s.matrix[lane, i, j] /= total
        solve(s, lane)
        for v in range(len(fitted) if s.scale != 1 else 0):
            s.value[v, lane] = fitted[v, lane] + s.scale * (s.value[v, lane] - fitted[v, lane])
