"""An `Audit` in, text out: one module per format."""
