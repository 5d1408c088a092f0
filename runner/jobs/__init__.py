"""Reads and writes job files and shape tables, and says where each mistake is."""
