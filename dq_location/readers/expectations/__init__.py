"""`expectations.yaml`, the format that `dq-scan expect` runs."""
