"""Launch options on Linux: what a release needs, and putting just that into Steam and taking it out."""
