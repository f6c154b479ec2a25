"""Prints the measurements."""

from collections.abc import Sequence
from dataclasses import dataclass

from catalog import Row
from race import INTERFACES, Measure, best_peer


@dataclass
class Outcome:
    row: Row
    interface: str
    about: str
    # Talweg's is the first.
    measures: list[Measure]

    @property
    def ratio(self) -> float:
        return best_peer(self.measures).seconds / self.measures[0].seconds

    @property
    def side(self) -> int:
        return best_peer(self.measures).side


def duration(seconds: float) -> str:
    unit, factor = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{rounded(seconds * factor, 3)} {unit}"


def rounded(value: float, digits: int = 2) -> str:
    return f"{float(f'{value:.{digits}g}'):g}"


def figures(measure: Measure) -> str:
    trial = measure.trial
    return f"{duration(measure.seconds):>9}{trial.megabytes:7.1f} MB {trial.objective:<16.10g}"


def print_ranking(outcomes: Sequence[Outcome], every_peer: bool) -> None:
    """Worst first. To end above a peer is a loss, however fast."""
    columns = f"{'time':>9}{'memory':>10} {'objective':<16}"
    print(f"{'ratio':>6}  {'':<45}{columns} {'best peer':<28}{columns}")
    for outcome in sorted(outcomes, key=lambda each: (each.side >= 0, each.ratio)):
        ours, best = outcome.measures[0], best_peer(outcome.measures)
        others = [peer for peer in outcome.measures[1:] if every_peer and peer is not best]
        left = f"{outcome.row.name:<37}{outcome.interface:<8}{figures(ours)}"
        for peer in (best, *others):
            remark = ("; TALWEG ENDS HIGHER", "", "; the peer ends higher")[peer.side + 1]
            print(
                f"{rounded(peer.seconds / ours.seconds):>6}  {left} {peer.name:<28}{figures(peer)} "
                + outcome.about
                + remark
            )
            left = " " * len(left)


def print_markdown(outcomes: Sequence[Outcome]) -> None:
    """A line for each feature, with its small and large workloads side by side."""
    lines: dict[str, dict[str, list[str]]] = {}
    for outcome in outcomes:
        row, text = outcome.row, rounded(outcome.ratio) + ("‡", "", "†")[outcome.side + 1]
        name = row.feature if row.size in ("small", "large") else row.name
        cells = lines.setdefault(name, {interface: [] for interface in INTERFACES})
        loses = outcome.side < 0 or (outcome.side == 0 and outcome.ratio < 1)
        cells[outcome.interface].append(f"**{text}**" if loses else text)
    print("\n| Small / large | C++ | Python | Command line |\n|---|---|---|---|")
    for name, cells in lines.items():
        print(f"| {name} | {' | '.join(map(' / '.join, cells.values()))} |")
    print(
        "\nEach figure is the best peer's time over Talweg's, and a loss is in bold."
        "\n† No peer reached Talweg's objective. ‡ Talweg did not reach the peer's."
    )


def print_pairs(outcomes: Sequence[Outcome]) -> None:
    """Talweg alone, on each feature's two workloads."""
    pairs: dict[tuple[str, str], list[Outcome]] = {}
    for outcome in outcomes:
        pairs.setdefault((outcome.row.feature, outcome.interface), []).append(outcome)
    for (feature, interface), both in pairs.items():
        first, second = (outcome.measures[0] for outcome in both)
        print(
            f"{feature:<24}{interface:<8}{duration(first.seconds):>9} ->"
            f"{duration(second.seconds):>9}{rounded(second.seconds / first.seconds):>6}x"
            f"{first.trial.megabytes:8.1f} MB ->{second.trial.megabytes:7.1f} MB  {both[0].about}"
            + "; NOT CONVERGED"
            * (max(first.trial.objective, second.trial.objective) > 1e300)
        )
