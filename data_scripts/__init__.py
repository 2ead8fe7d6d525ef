"""Commands that fill the data cache."""
