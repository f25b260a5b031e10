"""Learning the formulas themselves. docs/structure.md describes the method."""
