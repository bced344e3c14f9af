"""The INI editor and the option table."""
