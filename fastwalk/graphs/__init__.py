"""Graphs: the checked structure, named families, files and exact analysis."""
