"""Records, errors and limits, which every other folder builds on."""
