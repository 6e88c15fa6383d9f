"""What any fit has learned of each predictor."""
