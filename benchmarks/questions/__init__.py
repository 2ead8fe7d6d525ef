"""Question answering with another data set as the incidental signal, against PABI's forecast."""
