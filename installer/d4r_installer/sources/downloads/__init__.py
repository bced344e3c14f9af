"""Fetches pinned files into a cache keyed by hash."""
