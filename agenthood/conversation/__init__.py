"""What the parts of a conversation cost, and what would cost less."""
