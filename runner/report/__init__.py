"""Renders an assessment as one HTML page."""
