"""The measurements of the Shift benchmark: numeric columns, then ``label`` and ``domain``."""
