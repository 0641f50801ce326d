"""Attribute lines and commits to the sessions that wrote them."""
