"""The views and families of EnsembleAdapt."""
