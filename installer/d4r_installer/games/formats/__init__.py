"""Other programs' file formats. What is edited here is edited in place, so that no other byte changes."""
