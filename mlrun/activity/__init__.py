"""Which particles are active? The methods of Janzen and others, EPL 143, 17004."""

from mlrun.activity.learning import learn, summary

__all__ = ["learn", "summary"]
