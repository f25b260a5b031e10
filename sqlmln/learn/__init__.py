"""Learning the weights and formulas of a Markov logic network."""
