"""Values that only the user's own code or a judge can score."""
