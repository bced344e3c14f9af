"""Finds games, their real executables and their launch options."""
