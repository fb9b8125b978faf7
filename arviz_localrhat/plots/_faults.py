"""The colour and the legend's entry of each kind of fault, the same in every panel."""

from ._marks import ALARM, INK, PALE, Entry, Panel, entry

WARMUP, DISPUTED, SCARCE = "#2e8540", "#7b4fb0", "#f0b429"
#: How strongly a region is shaded.
SHADE = 0.18
CHANCE = entry("explained by chance", PALE, 9)

_ENTRIES = {
    "outside": entry("above the threshold", ALARM),
    "scarce": entry("too few effective draws", SCARCE, 9, alpha=0.4),
    "stuck": entry("stuck", ALARM, 9, alpha=SHADE),
    "warmup": entry("warm-up", WARMUP, 9, alpha=SHADE),
    "disputed": entry("where they differ", DISPUTED, 9, alpha=SHADE),
    "divergences": entry("divergences", INK, 3, linestyle="C2"),
}
#: The visuals that only some fits have.
FAULT_VISUALS = tuple(_ENTRIES)


def fault_legend(panels: list[Panel]) -> list[Entry]:
    """Explain the faults that some panel marks."""
    return [one for name, one in _ENTRIES.items() if any(name in panel for panel in panels)]
