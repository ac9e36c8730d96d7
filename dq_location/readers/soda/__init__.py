"""Soda: SodaCL checks (v3) and data contracts (v4)."""
