"""Judges the results in logs: against earlier runs, against like devices, and over time."""
