"""Random streams: an SFC64 generator for each lane, as an array `words[4, lane]`.

A stream depends on the root seed, its purpose and the seed's index alone. So results don't depend
on how seeds are grouped, and policies that are compared face the same adversary.
"""

import enum
import functools
import math

import numpy as np

from fastwalk.arrays import Floats, Words, i64, u64, zeros
from fastwalk.jit import jitable, kernel


class Purpose(enum.IntEnum):
    WALKS = 0
    POLICY = 1
    ADVERSARY = 2
    RIVAL = 3  # walks from the fixed node that realised regret is measured against
    ENSEMBLE = 4  # a split ensemble's choices, and the streams of its lanes


def streams(root: int, purpose: Purpose, seeds: range) -> Words:
    words = zeros((4, len(seeds)), u64)
    _seed(words, _key(root, purpose), seeds.start, seeds.step)
    return words


@jitable
def bits(rng: Words, lane: int) -> u64:
    """64 random bits."""
    a, b, c, counter = rng[0, lane], rng[1, lane], rng[2, lane], rng[3, lane]
    word: u64 = a + b + counter
    rng[0, lane] = b ^ (b >> u64(11))
    rng[1, lane] = c + (c << u64(3))
    rng[2, lane] = ((c << u64(24)) | (c >> u64(40))) + word
    rng[3, lane] = counter + u64(1)
    return word


@jitable
def peek(rng: Words, lane: int) -> u64:
    """What `bits` will return next."""
    return u64(rng[0, lane] + rng[1, lane] + rng[3, lane])


@jitable
def uniform(rng: Words, lane: int) -> float:
    """A uniform draw from [0, 1)."""
    return float(i64(bits(rng, lane) >> u64(11))) * 2.0**-53


@jitable
def exponential(rng: Words, lane: int) -> float:
    """An exponential draw of mean 1."""
    return -math.log(1.0 - uniform(rng, lane))


@jitable
def normal(rng: Words, lane: int) -> float:
    """A standard normal draw, by Marsaglia and Tsang's ziggurat."""
    return _settle(rng, lane, bits(rng, lane))


@jitable
def _normals(rng: Words, lanes: range, out: Floats, words: Words) -> None:
    """Write what `normal` would draw on each lane, but draw the first bits in vectors."""
    for lane in lanes:
        words[lane] = bits(rng, lane)
    for lane in lanes:
        x, inside = _point(words[lane])
        out[lane] = x if inside else _settle(rng, lane, words[lane])


@jitable
def _point(word: u64) -> tuple[float, bool]:
    """A point in a layer of the ziggurat, and whether it is surely under the curve, as 99% are."""
    layer = word & u64(255)
    x = (i64(word) >> 10) * _GRAINS[layer]
    return x, abs(x) < _WIDTHS[layer + u64(1)]


@jitable
def _settle(rng: Words, lane: int, word: u64) -> float:
    """Finish the normal draw that began with `word`."""
    while True:
        (x, inside), layer = _point(word), i64(word & u64(255))
        if inside:
            return x
        if layer == 0:
            while True:
                beyond = exponential(rng, lane) / _TAIL
                if 2.0 * exponential(rng, lane) > beyond * beyond:
                    return math.copysign(_TAIL + beyond, x)
        floor, ceiling = _HEIGHTS[layer], _HEIGHTS[layer + 1]
        if floor + uniform(rng, lane) * (ceiling - floor) < math.exp(-0.5 * x * x):
            return x
        word = bits(rng, lane)


@jitable
def gamma(rng: Words, lane: int, shape: float) -> float:
    """A gamma draw of scale 1, for any `shape` above 0."""
    draw, log_factor = _gamma(rng, lane, shape)
    return draw * math.exp(log_factor) if log_factor else draw


@jitable
def beta(rng: Words, lane: int, a: float, b: float) -> float:
    """A beta draw of mean a / (a + b), for any `a` and `b` above 0."""
    x, log_x = _gamma(rng, lane, a)
    y, log_y = _gamma(rng, lane, b)
    if log_x > log_y:  # Only the ratio of the factors counts, and each alone may underflow.
        y *= math.exp(log_y - log_x)
    elif log_y > log_x:
        x *= math.exp(log_x - log_y)
    return x / (x + y)


@jitable
def _gamma(rng: Words, lane: int, shape: float) -> tuple[float, float]:
    """A gamma draw by Marsaglia and Tsang's method, as a number and the logarithm of a factor.

    The method needs a shape of 1 or more. Below that, Gamma(a) is Gamma(a + 1)·U^(1/a).
    """
    if not 0.0 < shape < math.inf:
        raise ValueError("the shape of a gamma or beta draw must be finite and above 0")
    d, log_factor = shape - 1.0 / 3.0, 0.0
    if shape < 1.0:
        d, log_factor = d + 1.0, -exponential(rng, lane) / shape
    while True:
        z = normal(rng, lane)
        root = 1.0 + z / math.sqrt(9.0 * d)
        cube = root * root * root
        if cube > 0.0 and -exponential(rng, lane) < 0.5 * z * z + d * (1.0 - cube + math.log(cube)):
            return d * cube, log_factor


@functools.lru_cache(maxsize=64)
def _key(root: int, purpose: Purpose) -> Words:
    sequence = np.random.SeedSequence(root, spawn_key=(int(purpose),))
    return sequence.generate_state(3, np.uint64).astype(np.uint64)


@kernel
def _seed(words: Words, key: Words, first: int, step: int) -> None:
    """Hash each seed's index into a state with SplitMix64, then stir as NumPy does."""
    for lane in range(words.shape[1]):
        for i in range(3):
            z = key[i] + u64(first + lane * step) * u64(0x9E3779B97F4A7C15)
            z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
            z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
            words[i, lane] = z ^ (z >> u64(31))
        words[3, lane] = 1
        for _ in range(12):
            bits(words, lane)


def _ziggurat(tail: float) -> tuple[Floats, Floats]:
    """Half-widths and floor heights of 256 layers of equal area under exp(−x²/2)."""
    height = math.exp(-0.5 * tail * tail)
    area = tail * height + math.sqrt(math.pi / 2) * math.erfc(tail / math.sqrt(2))
    widths = [area / height, tail]
    while len(widths) < 256:
        height += area / widths[-1]
        widths.append(math.sqrt(-2 * math.log(height)))
    edges = np.array([*widths, 0.0])
    return edges, np.exp(-0.5 * edges**2)


_TAIL = 3.6541528853610088  # where the lowest layer must end for the highest to close at x = 0
_WIDTHS, _HEIGHTS = _ziggurat(_TAIL)
_GRAINS = _WIDTHS * 2.0**-53
