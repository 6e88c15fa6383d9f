"""What every method shares: protocols, folds, metrics, the tuner and the fit."""
