"""What extensions add to a model's context before any work is done."""
