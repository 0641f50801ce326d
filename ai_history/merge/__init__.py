"""Pure functions that merge two copies of a session. The entry point is `sessions.merge_sessions`."""
