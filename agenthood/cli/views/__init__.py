"""How reports look in a terminal."""
