"""What follows from the evidence alone. Scans and the refutation pass both read it, and share nothing else."""
