"""ADE and FDE: the mean and the final distance between a forecast and the true path, for the best of its samples."""

import torch
from torch import Tensor

from cuvbench.trajectories.windows import Crowd, Truth

ERRORS = ("ade", "fde", "joint_ade", "joint_fde")


def distances(paths: Tensor, truth: Truth) -> Tensor:
    """R×M×samples×2: each sample's ADE and FDE."""
    both_axes = torch.eye(paths.shape[3], device=paths.device).repeat_interleave(2, 0)  # quicker than a sum over them
    apart = ((paths - truth.future[:, :, None]).square().flatten(3) @ both_axes + 1e-12).sqrt()
    return torch.stack([apart.mean(3), apart[..., -1]], 3)


def window_winners(errors: Tensor, crowd: Crowd, truth: Truth) -> Tensor:
    """R×M×1×E: for each of E errors, the sample whose sum over a person's window is least."""
    scored = torch.where(truth.scored[..., None, None], errors.detach(), 0)
    return (crowd.together.float() @ scored.flatten(2)).view(errors.shape).argmin(2, keepdim=True)


def best_for_window(errors: Tensor, crowd: Crowd, truth: Truth) -> Tensor:
    return errors.gather(2, window_winners(errors, crowd, truth))[:, :, 0]


def best_errors(paths: Tensor, crowd: Crowd, truth: Truth) -> Tensor:
    """R×M×4, in the order of `ERRORS`. Each is minimised by itself, as in the papers."""
    errors = distances(paths, truth)
    return torch.cat([errors.amin(2), best_for_window(errors, crowd, truth)], 2)


def scored_mean(values: Tensor, truth: Truth) -> Tensor:
    """The mean of R×M values over the people who are scored."""
    return torch.where(truth.scored, values, 0).sum() / truth.scored.sum().clamp(min=1)
