"""Installs d4r into games."""
