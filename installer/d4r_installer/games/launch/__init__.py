"""Launch options on Linux: what a release needs, and how that goes into a launcher and out again."""
