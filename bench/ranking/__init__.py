"""The ranking over seeds: which differences between contestants are real, and the sentences that say so."""
