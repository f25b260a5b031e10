"""Counts of groundings, and how they change when an atom flips."""
