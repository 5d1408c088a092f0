"""Writes what ``show``, ``fleet`` and ``check`` found in Prometheus's text format."""
