"""Pictures of results, graphs, samples, traces and rankings."""
