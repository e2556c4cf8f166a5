"""What runs inside the user's process: the runner, the tool wrapper and the counting worker."""
