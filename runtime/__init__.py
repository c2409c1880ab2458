"""How any call is run, counted and stored, under `invoke` and `ainvoke` alike."""
