"""One module or folder for each coding agent."""
