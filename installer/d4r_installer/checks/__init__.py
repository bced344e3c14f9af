"""Read-only findings about an install, each with its remedy."""
