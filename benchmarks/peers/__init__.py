"""Scripts that other libraries' own environments run; they import nothing of ours."""
