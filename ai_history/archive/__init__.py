"""Storage for archives: file names, locking, the manifest, JSONL, ignore rules and private copies."""

COMMENT_PREFIX = "<!-- ai-history "  # of the metadata comment in each generated page
