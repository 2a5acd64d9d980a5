"""Plumbing on this machine: commands, git, checkouts, files, secrets, progress and the user's code."""
