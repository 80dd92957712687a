"""Training and scoring species models, from a folder of crops per species."""
