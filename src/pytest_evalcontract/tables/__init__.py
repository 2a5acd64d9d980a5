"""Files of truth and predictions, read, checked and lined up row by row."""
