"""Sorting runs into groups by their parameters, as `measure` does."""

from hpcsim.measuring.grouping import Group, group_by, is_number, label, swept

__all__ = ["Group", "group_by", "is_number", "label", "swept"]
