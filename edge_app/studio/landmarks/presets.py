"""Model sizes, as stages and trees per stage. M1 to M4 are Table 4 of Petrellis et al. 2023."""

PRESETS = {
    "M1": (10, 500),
    "M2": (10, 400),
    "M3": (8, 500),
    "M4": (8, 400),
    "SM": (10, 192),
    "S": (8, 128),
    "XS": (6, 64),
}
