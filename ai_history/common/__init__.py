"""Utilities with no knowledge of sessions or agents."""
