"""Read-only access to files, databases and repositories, independent of any agent."""
