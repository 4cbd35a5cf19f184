"""`measure`: observables of a data set as tables, with a row for each state point."""
