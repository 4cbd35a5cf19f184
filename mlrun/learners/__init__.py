"""Learners fit numbers to labels: networks on DDP, and trees over MPI."""
