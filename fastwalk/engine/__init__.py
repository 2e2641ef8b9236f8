"""The compiled simulator: move tables, walks, selection, the epoch, and its two drivers."""
