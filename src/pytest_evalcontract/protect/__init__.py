"""--eval-protect: what a change may not touch without a review."""
