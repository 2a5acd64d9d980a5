"""Text at its plainest: decoding, strict JSON, and the phrases that messages share."""
