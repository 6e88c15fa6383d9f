"""The bootstrap (ISL section 5.2): how to resample, what to compute, and what follows."""
