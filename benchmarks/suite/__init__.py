"""The self-tuning estimators against their strongest rivals, on real tables and texts."""
