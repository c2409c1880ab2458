"""Does searching pay, and does predicting? The tasks are generated, so no data is needed."""
