"""What grades generators and classifiers: the probe, the oracle and the judge."""
