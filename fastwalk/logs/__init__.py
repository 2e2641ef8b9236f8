"""Click logs: from a file to visits, a fitted graph and a ranking of entry pages."""

from fastwalk.logs.fitting import fit
from fastwalk.logs.ranking import Ranking, rank
from fastwalk.logs.reading import read_log
from fastwalk.logs.visits import Visits

__all__ = ["Ranking", "Visits", "fit", "rank", "read_log"]
