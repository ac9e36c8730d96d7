"""What follows from the evidence alone. It is all that the scans and the refutation pass share."""
