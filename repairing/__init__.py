"""A repair: a model's last layer is trained again on its own frozen features, and the result is audited."""
