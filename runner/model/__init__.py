"""The concepts that every layer shares, as frozen values and tables. No input or output."""
