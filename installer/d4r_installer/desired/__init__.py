"""From a game's choices to the files that it should hold.

A step is a function of the `Draft`. It only reads: whatever can be refused is refused before the first
download. Slow work is put off with `Draft.later`. `actions/table.py` lists each action's steps.
"""
