"""Arrays in, arrays out. A figure that is not defined is NaN here, and null in the tables."""
