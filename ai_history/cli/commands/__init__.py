"""One module for each command. Each converts its arguments, calls `History` and prints the result."""
