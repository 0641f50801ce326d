"""Find the agents' sessions without decoding them, and resolve their projects."""
