"""What a run, an audit and a fit all measure, with one piece of code: metrics, intervals and counterfactuals."""
