"""List prices. Of this package, only `library` imports genai-prices, and only for a model that is not cached."""
