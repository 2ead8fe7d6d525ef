"""The kinds of model that the self-tuning estimators combine, one to a file."""
