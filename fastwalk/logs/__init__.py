"""Click logs: from a file to visits, a fitted graph and a ranking of entry pages."""
