"""Formulas and models: their types, parsing, printing and normal forms."""
