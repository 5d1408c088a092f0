"""Pins what the commands print, so that a change to the code cannot change it unnoticed."""
