"""What the two papers published, to show beside our results, and the defaults that follow their choices."""
