"""The other architectures of DeepTop's scan, beside PyTorch."""

from collections.abc import Iterator

import jaxtag
from benchmarks.harness import Case
from benchmarks.networks import network_cases


def cases() -> Iterator[Case]:
    for name, model in list(jaxtag.studies.architectures().items())[1:]:
        yield from network_cases(
            name, jaxtag.Tagger(jaxtag.inputs.ImageInputs("full"), model), 2048, (128,)
        )
