"""Reads other tools' files as jobs, logs and tuning tables, and writes ours for those tools."""
