"""Millimetres: calibrations, stereo and stated scales."""
