"""All that can be done to a game. `table` lists the actions, and `runner.perform` does any of them."""
