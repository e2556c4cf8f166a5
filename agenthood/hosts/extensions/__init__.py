"""Find the instruction files, skills, commands and plugins that add to a model's context."""
