"""Learning from weak labels by confidence-weighted bootstrapping."""
