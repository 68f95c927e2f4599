"""The decoder's configuration: which passes it runs, and how each one prunes."""

from dataclasses import dataclass, replace

from phonotrellis.decoder.search.beam_search import Pruning

_LEAST_UNIT = 10.0
_BEST_PATH_ONLY = 1e-3


@dataclass(frozen=True)
class DecoderConfig:
    """Beams are in multiples of the language weight, which sets how far apart paths lie.

    Attributes:
        name: The preset's name.
        adaptation_passes: Rough searches, each followed by fMLLR. The first uses the
            speaker-independent GMMs. A model that does not adapt to speakers skips them.
        final_pass: The search that gives the lattice.
        most_final_passes: An unusual voice is recognised badly at first. So while a final pass
            changes many phones, the decoder adapts again and repeats it, up to this many times.
    """

    name: str
    adaptation_passes: tuple[Pruning, ...]
    final_pass: Pruning
    most_final_passes: int = 1

    def in_nats(self, lm_weight: float, beam: float | None = None) -> "DecoderConfig":
        """The same for one language weight, with every pass in proportion to a final `beam`."""
        unit = max(lm_weight, _LEAST_UNIT)
        wider = 1.0 if beam is None else beam / (unit * self.final_pass.beam)

        def scaled(each: Pruning) -> Pruning:
            return each._replace(
                beam=each.beam * unit * wider,
                max_active=int(min(each.max_active * max(1, wider) ** 4, 1 << 30)),
                lattice_beam=each.lattice_beam * unit,
            )

        passes = tuple(map(scaled, self.adaptation_passes))
        return replace(self, adaptation_passes=passes, final_pass=scaled(self.final_pass))

    def for_nbest(self) -> "DecoderConfig":
        """The same with every competing hypothesis kept, in twice the beam."""
        beam = 2 * self.final_pass.beam
        final = self.final_pass._replace(beam=beam, lattice_beam=beam, full_lattice=True)
        return replace(self, final_pass=final)


def rough_pass(beam: float, max_active: int, acoustic_scale: float = 1.0) -> Pruning:
    """A pass that keeps only its best path."""
    return Pruning(beam, max_active, _BEST_PATH_ONLY, 0.77, acoustic_scale=acoustic_scale)


def lattice_pass(beam: float, max_active: int) -> Pruning:
    """A pass that keeps the competing hypotheses that confidence needs."""
    return Pruning(beam, max_active, lattice_beam=9.0, word_end_beam=0.77, full_lattice=True)


DEFAULT_PRESET = "balanced"
PRESETS = {
    config.name: config
    for config in (
        DecoderConfig("fast", (rough_pass(7.5, 150),), lattice_pass(11.0, 300)),
        DecoderConfig("balanced", (rough_pass(8.5, 290),), lattice_pass(13.0, 720), 3),
        DecoderConfig(
            "accurate", (rough_pass(9.0, 300), rough_pass(11.0, 600)), lattice_pass(16.0, 3000), 3
        ),
    )
}
