"""What all methods share: folds, the cache, dealing out work, and stopping at a signal."""
