"""Methods tried on simulated data, where the truth is known (ISL chapter 2)."""
