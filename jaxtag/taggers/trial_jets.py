"""A few made-up jets. Their logits recognise a user's code again, and their shapes serve an export."""

import numpy as np

from jaxtag.inputs import Inputs
from jaxtag.jets import Jets
from jaxtag.taggers.domain import Domain

JETS, SLOTS = 6, 24
IDS = (211, 22, -211, 130, 22, 11, -13, 321)


def trial_jets(inputs: Inputs, domain: Domain) -> Jets:
    """Their logits are written to tagger files, so a change here needs a new format version."""

    def wave(number: float) -> np.ndarray:
        return np.sin(number * np.arange(1, JETS * SLOTS + 1)).reshape(JETS, SLOTS)

    shares = np.exp(3 * wave(1.1)) * (np.arange(SLOTS) < 9 + 3 * np.arange(JETS)[:, None])
    pt = shares / shares.sum(axis=1, keepdims=True) * (domain.pt[1] if domain.pt else 400)
    reach = (domain.radius[-1] if domain.radius else 0.8) / 2
    names = [*inputs.particle_inputs, *inputs.jet_inputs]
    scales = inputs.scales or [(0, 1, 1)] * len(names)
    extras = [centre + width * wave(4.3 + i) for i, (centre, width, _) in enumerate(scales)]
    count = len(inputs.particle_inputs)
    return Jets.from_pt_eta_phi(
        pt,
        reach * wave(2.3),
        reach * wave(3.7),
        pid=np.resize(IDS, pt.shape),
        particle_inputs=dict(zip(names[:count], extras[:count], strict=True)),
        jet_inputs={name: x[:, 0] for name, x in zip(names[count:], extras[count:], strict=True)},
    )
