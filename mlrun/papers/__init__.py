"""What the two papers published, to show beside our results. Nothing that finds an answer reads it."""
