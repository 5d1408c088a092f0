"""The functions that Python users get. Each raises RunnerError for what a user can mend."""
