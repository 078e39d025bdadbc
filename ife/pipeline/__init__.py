"""Joins the rooms into a job."""
