"""HTML pages: one for a session, and the index of a site."""
