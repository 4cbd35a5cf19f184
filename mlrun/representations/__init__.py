"""Representations turn frames into numbers."""
