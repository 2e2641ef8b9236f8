"""What policies and adversaries share: compiled hooks, and loading from users' files."""
