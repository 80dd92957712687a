"""Growing a detector from raw video, after Crescitelli et al., "NorFisk", MIC 42(1), 2021."""
