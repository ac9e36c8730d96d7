"""Automation: CI systems, Make, shell scripts and orchestrators, read onto one job model."""
