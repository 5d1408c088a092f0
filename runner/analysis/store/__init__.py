"""Keeps the results of many logs as Parquet, and queries them through DuckDB."""
