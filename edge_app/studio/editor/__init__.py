"""The landmark editor behind `fishgauge annotate`."""
