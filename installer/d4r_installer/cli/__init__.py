"""Argument parsing, printing, exit codes and the window. No logic lives here."""
