"""Writes a run's log, and reads logs back, however damaged."""
