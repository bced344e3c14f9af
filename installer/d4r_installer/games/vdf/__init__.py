"""Valve's key-value files, text and binary, edited in place so that no other byte changes.

Both forms parse to the same tree, whose nodes know where they lie in the file.
"""
