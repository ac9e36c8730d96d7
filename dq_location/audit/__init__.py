"""Joins the stages. The shells hold no audit logic, and get their audits from here."""
