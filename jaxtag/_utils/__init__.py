"""Plumbing that the rest of jaxtag shares."""
