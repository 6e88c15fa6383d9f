"""Growing, pruning, boosting and sampling trees, and the one layout that they all share."""
