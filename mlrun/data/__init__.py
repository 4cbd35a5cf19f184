"""What every method does with runs before it learns: grouping, splitting and caching."""
