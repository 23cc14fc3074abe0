"""The two workflows: the compression study and rank selection."""
