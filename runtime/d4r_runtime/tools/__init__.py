"""The d4r-run command."""
