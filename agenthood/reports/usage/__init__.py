"""What coding agents cost, from their own logs."""
