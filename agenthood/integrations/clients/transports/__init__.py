"""One module per library that carries model calls. Each hands requests and replies to `calls`."""
