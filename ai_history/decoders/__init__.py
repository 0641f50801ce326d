"""One module or package per storage format, listed in `registry` and built on `base` alone.

A decoder defines `VERSION`, `discover_sources(context)` and `decode_source(source, options)`.
"""
