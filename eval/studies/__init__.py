"""Several runs that belong together: sweeps, prompt searches, and papers' protocols."""
