"""Recognises and verifies a package, and reads its pins."""
