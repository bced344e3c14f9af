"""The stages around preset K that turn a game's jittered frames into pictures."""
