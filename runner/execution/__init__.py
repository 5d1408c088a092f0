"""Runs and tunes jobs: a supervisor hands cases to one disposable worker for each device."""
