"""What the neural methods do before their first round: lay the rows out, and plan the noise."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from fedsynth.errors import Refusal
from fedsynth.federation.discovery.bins import FEW_VALUES
from fedsynth.federation.federation import Federation
from fedsynth.methods.marginals import column_shares
from fedsynth.models.decoded_images import DecodedImages
from fedsynth.models.layout import Layout
from fedsynth.models.modes import Modes
from fedsynth.models.neural import Decoders
from fedsynth.privacy.subsampling import DpSgd
from fedsynth.study.study import Study
from fedsynth.tables.encoding import Encoding
from fedsynth.tables.quantities import QuantityCoding

Count = Annotated[int, Field(ge=1, le=100_000)]
Batch = Annotated[int, Field(ge=10, le=10_000, multiple_of=10)]

# Of what discovery has left.
FOR_SHARES, FOR_SITE_SIZES = 0.1, 0.02
LARGEST_SIDE = 64


def measured_layout(
    federation: Federation,
    encoding: Encoding,
    *,
    numbers: Literal["bins", "modes"],
    conditions: Literal["none", "target", "categories"],
) -> Layout:
    """The encoder comes from the run's own sums, so it is inside the epsilon."""
    shares, modes = column_shares(federation, encoding, rho=FOR_SHARES * federation.rho_left()), {}
    many_valued = {
        place: coding
        for place, coding in enumerate(encoding.codings)
        if isinstance(coding, QuantityCoding) and coding.edges[-1] - coding.edges[0] > FEW_VALUES
    }
    for place, coding in many_valued.items() if numbers == "modes" else ():
        modes[place], missing = Modes.fitted_to(coding), shares[place][-1]
        shares[place] = np.append(np.array(modes[place].weights) * (1 - missing), missing)
    target = federation.terms.target
    conditioned = {
        "none": [],
        "target": [encoding.names.index(target)] if target in encoding.names else [],
        "categories": [place for place in range(len(shares)) if place not in many_valued],
    }[conditions]
    return Layout(
        encoding=encoding,
        shares=tuple(np.concatenate(shares).clip(0, 1)),
        modes=modes,
        conditions=tuple(conditioned),
        images=federation.terms.images,
    )


def trained(decoders: Decoders) -> Decoders | DecodedImages:
    return DecodedImages(decoders) if decoders.architecture.layout.images else decoders


def require_small_images(study: Study) -> None:
    """A site keeps its images as floats, and a critic has weights for every pixel."""
    if study.images and max(study.images.size) > LARGEST_SIDE:
        raise Refusal(f"{study.method.name} takes images of up to {LARGEST_SIDE} pixels a side. Use moments.")


def require_unmasked_replies(study: Study) -> None:
    if silent := [name for name, site in study.sites.items() if site.share.metadata == "none"]:
        raise Refusal(
            f"This method asks each site for its own network, but {silent[0]} has `share: {{metadata: none}}`."
        )


def planned_noise(
    federation: Federation, *, rho: float, batch: int, rounds: int, steps: int
) -> tuple[DpSgd, int, float]:
    """One round's DP-SGD, the batch that a site of average size then has, and the rho for the sites' sizes."""
    per_site = federation.noisy_rows() / len(federation.sharing)
    rate = min(1.0, batch / per_site)
    plan = DpSgd.spending(
        rho=(1 - FOR_SITE_SIZES) * rho / rounds,
        rate=rate,
        steps=steps,
        allowance=federation.allowance,
        privacy=federation.terms.privacy,
    )
    return plan, max(10, round(rate * per_site)), FOR_SITE_SIZES * rho
