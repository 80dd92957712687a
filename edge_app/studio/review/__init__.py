"""The pages behind `fishgauge review`."""
