"""What is kept on disk: the ledger of metered runs, and the index of coding agents' logs."""
