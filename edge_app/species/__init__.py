"""Which species a fish is: a classifier looks at its box, and the looks of a track vote."""
