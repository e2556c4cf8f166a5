"""Whether monitoring is really on, and what to do where it is not."""
