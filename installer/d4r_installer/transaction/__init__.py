"""Replaces files in a folder so that a crash leaves them all old or all new."""
