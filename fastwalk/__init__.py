"""A JIT-compiled Monte Carlo simulator for Random Walk Bandits."""
