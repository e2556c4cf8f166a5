"""`agenthood run`: any program as a member."""
