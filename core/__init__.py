"""What every part shares: tables, images, results, the causal model, the training loop and errors."""
