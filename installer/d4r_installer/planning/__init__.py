"""Turns a release, the options and a look at the game into the files that are wanted there."""
