"""The other architectures of DeepTop's scan, beside PyTorch."""

from collections.abc import Iterator
from dataclasses import replace

import jaxtag
from benchmarks.harness import Case
from benchmarks.networks import Job, network_cases


def cases() -> Iterator[Case]:
    """To save time, contenders keep their process, and ``torch.compile`` sits out."""
    for name, model in list(jaxtag.studies.architectures().items())[1:]:
        tagger = jaxtag.Tagger(jaxtag.inputs.ImageInputs("full"), model)
        for case in network_cases(name, Job(tagger, 1024, 128), compiled=False, batch_sizes=(128,)):
            yield replace(
                case,
                ours=case.ours._replace(fresh=False),
                peers=[peer._replace(fresh=False) for peer in case.peers],
                before=case.before and case.before._replace(fresh=False),
            )
