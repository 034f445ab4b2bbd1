"""FlowEdit (Kulikov et al., 2024): a denoiser that is told the attributes, and edits by the difference that makes."""
