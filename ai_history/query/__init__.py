"""Read-only operations on sessions: selection, lookup, summaries, search and usage."""
