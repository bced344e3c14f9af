"""Works out which files a game should hold. Nothing here writes into a game."""
