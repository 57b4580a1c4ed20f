"""What became of a sample's events: their counts, the cross section, and the reason if they gave too few jets."""

from dataclasses import dataclass

import numpy as np

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.table import JetTable
from jaxtag.simulation.pythia import MOST_COMPLAINTS
from jaxtag.simulation.samples import Sample

HOPELESS_YIELD = 0.005  # jets per event


@dataclass(frozen=True)
class Tally:
    """The sums over some shards."""

    given: int = 0
    """The events that Pythia was given, or asked for."""
    events: int = 0
    """Those that it completed."""
    in_window: int = 0
    selected: int = 0
    jets: int = 0
    hardest_pt: float = 0
    complaints: tuple[str, ...] = ()

    @classmethod
    def of(cls, shard: JetTable, given: int | None = None) -> "Tally":
        record = shard.provenance
        cutflow = record.get("cutflow", {})
        return cls(
            given or record["events"],
            record["events"],
            cutflow.get("in_window", len(shard)),
            cutflow.get("selected", len(shard)),
            len(shard),
            record.get("hardest_pt", 0),
            tuple(record.get("complaints", ())),
        )

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.given + other.given,
            self.events + other.events,
            self.in_window + other.in_window,
            self.selected + other.selected,
            self.jets + other.jets,
            max(self.hardest_pt, other.hardest_pt),
            tuple(dict.fromkeys(self.complaints + other.complaints))[:MOST_COMPLAINTS],
        )

    def remarks_on_file(self, sample: Sample) -> list[str]:
        """How the sample's Les Houches file was understood, and how many of its events were lost."""
        if not (file := sample.events_file):
            return []
        rejected = self.given - self.events
        has_wanted_decay = sample.parts.process.chosen_decay().counts
        reasons = "; ".join([*self.complaints, *["other decays"] * bool(has_wanted_decay)])
        fate = (
            f"rejected {rejected:,} of them ({reasons or 'it gives no reason'})"
            if rejected
            else "showered all"
        )
        first = f"{file.beams}. Pythia was given {self.given:,} events, and {fate}"
        return [f"{file.path}: {remark}" for remark in (first, *file.remarks)]

    def too_few_jets(self, sample: Sample) -> JaxtagError:
        """An error that names the cut at which the jets were lost."""
        source = sample.events_file.path if sample.events_file else sample.process or "your process"
        if not self.given:
            return JaxtagError(f"{source} has too few events to give this split or shard one")
        if not self.events:
            reasons = "; ".join(self.complaints) or "none has the sample's decay"
            return JaxtagError(f"Pythia could not shower any event of {source}: {reasons}")
        low, high = sample.jet_window()
        found = f"{self.events:,} events of {source} gave {self.in_window:,} jets of {low:.4g} to {high:.4g} GeV"
        match, has_enough = sample.parts.match, self.in_window >= HOPELESS_YIELD * self.events
        if has_enough and match and self.jets < self.selected / 2:
            cause = (
                f"{self.jets:,} of the {self.selected:,} selected are matched to a particle with the PDG id "
                f"{match.pid}{' and hold its decay' * match.contained}: check the radius, and that the hard "
                "process has such a particle, which the detector can see"
            )
        elif has_enough:
            cause = f"{self.jets:,} of those pass the selection: check it against the process"
        elif sample.process and not sample.lhe:
            cause = "that is too few: widen the window" + ", or raise the generation cuts" * bool(
                sample.pileup
            )
        else:
            advice = "move the window" + ", or set PhaseSpace:pTHatMin" * (not sample.lhe)
            cause = f"the hard process reaches a pT of {self.hardest_pt:.4g} GeV: {advice}"
        return JaxtagError(f"{found}, and {cause}")


def effective_cross_section(shards: list[JetTable]) -> dict[str, float]:
    """The cross section of the selected jets in picobarns, and its statistical error."""
    shards = [shard for shard in shards if "weight" in shard.columns]
    records = [shard.provenance for shard in shards]
    events, total = (
        sum(record[name] for record in records) for name in ("events", "sum_of_weights")
    )
    if not total:
        return {}
    generated = sum(record["events"] * record["cross_section"] for record in records) / events
    event, weight = (
        np.concatenate([x.columns[name] for x in shards]) for name in ("event", "weight")
    )
    per_event = np.bincount(np.unique(event, return_inverse=True)[1], weight)
    variance = max((per_event**2).sum() - per_event.sum() ** 2 / events, 0)
    return {
        "effective_cross_section": float(generated * per_event.sum() / total),
        "effective_cross_section_error": float(generated * np.sqrt(variance) / total),
    }
