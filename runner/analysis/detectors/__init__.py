"""The detectors, each of which looks for one pattern in the fleet's state and yields findings."""
