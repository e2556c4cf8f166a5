"""Take over the data of the TypeScript agenthood and of agent-connector."""
