"""Count a text's tokens, in the vocabulary of the model that reads it."""
