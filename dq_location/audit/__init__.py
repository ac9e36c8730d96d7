"""Joins the stages. Both shells call this package and nothing below it."""
