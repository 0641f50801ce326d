"""The Markdown pages and indexes of an archive, and the user's edits to them."""
