"""What lies around a particle: its Voronoi cell, its shells, and how its neighbours press on it."""
