"""The detectors, each of which looks for one pattern in the newest night and yields findings."""
