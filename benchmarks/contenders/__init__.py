"""The same simulations as one would first write them. They share no code with fastwalk."""
