"""The training and privacy settings of a run, as run.toml spells them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

_STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

ClassWeight = Annotated[float, Field(gt=0, le=1000)]


class TrainingConfig(BaseModel):
    """How sites train, and how their mean update moves the global model."""

    model_config = _STRICT

    rounds: int = Field(default=20, ge=1, le=10_000, description="Rounds of training.")
    fraction: float = Field(
        default=1.0, gt=0, le=1, description="Share of the trainers that a round samples."
    )
    epochs: int = Field(default=1, ge=1, le=1000, description="Passes over a site's rows in each round.")
    batch_size: int = Field(default=32, ge=1, le=65_536, description="Most rows in one gradient step.")
    learning_rate: float = Field(default=0.02, gt=0, le=10, description="Step size in the first round.")
    learning_rate_decay: float = Field(
        default=1.0, gt=0, le=1, description="Factor on the learning rate after each round."
    )
    optimizer: Literal["sgd", "adam"] = Field(
        default="sgd", description="Each site's optimiser: sgd or adam. It starts afresh every round."
    )
    momentum: float = Field(default=0.9, ge=0, lt=1, description="Momentum of sgd, or beta 1 of adam.")
    weight_decay: float = Field(default=0.0, ge=0, le=1, description="L2 penalty on the parameters.")
    algorithm: Literal["fedavg", "fedprox", "fedavgm", "fedadam"] = Field(
        default="fedavg", description="fedavg, fedprox, fedavgm or fedadam."
    )
    proximal_mu: float = Field(
        default=0.01, gt=0, le=100, description="fedprox: how hard a site is pulled to the global model."
    )
    server_momentum: float = Field(
        default=0.9, ge=0, lt=1, description="fedavgm and fedadam: momentum of the mean update."
    )
    server_learning_rate: float | None = Field(
        default=None, gt=0, le=10, description="Global step size; unset, 1 for fedavgm and 0.01 for fedadam."
    )
    server_beta2: float = Field(
        default=0.99, ge=0, lt=1, description="fedadam: decay of the squared mean update."
    )
    server_tau: float = Field(
        default=0.001, ge=1e-9, le=1, description="fedadam: added to the divisor of the global step."
    )
    class_weights: Literal["none", "balanced"] | dict[str, ClassWeight] = Field(
        default="none",
        description='Weights in the loss: "none", "balanced" over all sites, or a table by class name.',
    )
    holdout: float = Field(
        default=0.2, ge=0, le=0.5, description="Share of a site's rows kept out of training, for scores."
    )


class DifferentialPrivacy(BaseModel):
    """A budget for DP-SGD. It protects each row of a site, and each site counts its own spending."""

    model_config = _STRICT

    epsilon: float = Field(ge=0.05, le=100, description="A site stops training before it would pass this.")
    delta: float = Field(
        default=1e-5, ge=1e-12, le=0.01, description="Keep it well under 1 / the largest site's rows."
    )
    max_grad_norm: float = Field(
        default=1.0, gt=0, le=1000, description="Each row's gradient is clipped to this norm."
    )
    noise_multiplier: float | None = Field(
        default=None,
        ge=0.1,
        le=1000,
        description="Noise over max_grad_norm; unset, the least that lets the budget last all rounds.",
    )
