"""Ranked full-text search over the cached text of sessions."""
