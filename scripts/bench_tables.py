"""Turns the benchmarks' JSON lines into Markdown tables and a plot."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TypeVar

OURS, FLOOR = "sparsemble", "floor"
PHASES = {
    "setup": "set-up",
    "first-fill": "set-up and first fill",
    "refill": "refill",
    "closure": "refill from a closure",
    "stock-form": "stock form",
    "user-form": "the same as a user writes it",
    "tangent": "Neo-Hookean tangent",
    "fused": "coordinates to Laplace matrix",
    "rows-local": "sum-into, local ordinals",
    "rows-global": "sum-into, global ordinals",
    "spmv": "SpMV",
    "galerkin-first": "PᵀAP, first time",
    "galerkin-repeated": "PᵀAP, repeated",
    "multigrid-setup": "multigrid's set-up",
    "multigrid-solve": "CG with multigrid",
    "multigrid-cycle": "multigrid's cycle",
    "multigrid-update": "multigrid's update",
}
NAMES = {
    "coo-gather": "COO gather, written anew",
    "search-atomic": "search and atomics, written anew",
    "radix-sort": "CUB radix sort and unique",
    "cusparse": "cuSPARSE",
    "cusparse-bsr": "cuSPARSE BSR",
    "tpetra": "Tpetra",
    "petsc": "PETSc",
    "petsc-coo": "PETSc COO",
    "petsc-scalable": "PETSc `scalable`",
    "petsc-rap": "PETSc `rap`",
    "spgemm": "cuSPARSE SpGEMM",
    "spgemm-reuse": "cuSPARSE SpGEMMreuse",
    "dolfinx": "DOLFINx",
    "gamg": "GAMG",
    "boomeramg": "BoomerAMG",
}

Key = TypeVar("Key", bound=Hashable)
Row = list[str]


@dataclass(frozen=True)
class Record:
    """One line of a benchmark's output."""

    workload: str
    device: str
    ranks: int
    threads: int
    phase: str
    implementation: str
    ms: float
    cells: int
    messages: int = 0
    message_bytes: int = 0
    peak_host_bytes: int = 0
    moved_bytes: int = 0
    plan_bytes: int = 0
    contributions: int = 0
    variant: str = ""
    iterations: int = 0
    peak_in_matrices: float = 0
    product_messages: Sequence[int] = ()

    @property
    def setting(self) -> str:
        ranks = f"{self.ranks} rank{'s' * (self.ranks > 1)}"
        threads = f"{self.threads} thread{'s' * (self.threads > 1)}"
        return (
            f"GPU, {ranks}" if self.device == "cuda" else f"Host, {ranks} of {threads}"
        )


def read(paths: Iterable[Path]) -> list[Record]:
    known = {field.name for field in fields(Record)}
    lines = (line for path in paths for line in path.read_text().splitlines())
    return [
        Record(**{k: v for k, v in json.loads(line).items() if k in known})
        for line in lines
    ]


def grouped(
    records: Iterable[Record], key: Callable[[Record], Key]
) -> dict[Key, list[Record]]:
    groups: dict[Key, list[Record]] = {}
    for record in records:
        groups.setdefault(key(record), []).append(record)
    return groups


def fastest(
    records: Iterable[Record], phase: str, implementation: str
) -> dict[str, Record]:
    """By workload. Of repeated runs the best counts, for every implementation alike."""
    chosen = (
        r for r in records if (r.phase, r.implementation) == (phase, implementation)
    )
    groups = grouped(chosen, lambda r: r.workload)
    return {
        workload: min(runs, key=lambda r: r.ms) for workload, runs in groups.items()
    }


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def markdown(title: str, header: Row, rows: Iterable[Row]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return f"{title}\n\n" + "".join(
        f"| {' | '.join(row)} |\n" for row in [header, rule, *rows]
    )


def rivals(
    records: Sequence[Record], phase: str
) -> Iterator[tuple[str, dict[str, Record]]]:
    """What sparsemble is measured against in a phase, the floor first."""
    for implementation in [FLOOR, *NAMES]:
        # PETSc's set-up includes a fill, and has its own row.
        if (phase, implementation) == ("setup", "petsc"):
            continue
        # A refill by search and atomics is the same job as the header's sum-into.
        is_sum_into = phase.startswith("rows-") and implementation == "search-atomic"
        if found := fastest(
            records, "refill" if is_sum_into else phase, implementation
        ):
            yield implementation, found


def against(rival: Record, ours: Record | None) -> str:
    if ours is None:
        return figure(rival.ms)
    ratio = rival.ms / ours.ms
    share = f"{ratio:.0%}" if rival.implementation == FLOOR else f"{ratio:.2f}×"
    return f"{figure(rival.ms)} ({share})"


def comparison_rows(records: Sequence[Record]) -> Iterator[tuple[str, dict[str, str]]]:
    measured = {r.phase for r in records}
    for phase in filter(measured.__contains__, PHASES):
        ours = fastest(records, phase, OURS)
        yield (
            f"{PHASES[phase]}: **{OURS}**",
            {w: f"**{figure(r.ms)}**" for w, r in ours.items()},
        )
        for name, found in rivals(records, phase):
            cells = {w: against(r, ours.get(w)) for w, r in found.items()}
            yield f"{PHASES[phase]}: {NAMES.get(name, name)}", cells
    plans = grouped((r for r in records if r.plan_bytes), lambda r: r.implementation)
    for name, found_plans in plans.items():
        cells = {
            r.workload: f"{r.plan_bytes / r.contributions:.2f}" for r in found_plans
        }
        yield f"plan bytes per contribution: {NAMES.get(name, name)}", cells


def comparison(records: Sequence[Record]) -> Iterator[str]:
    for setting, group in grouped(records, lambda r: r.setting).items():
        sizes = {r.workload: f"{r.cells:,}" for r in group}
        rows = [("cells", sizes), *comparison_rows(group)]
        yield markdown(
            f"{setting}: milliseconds, and in brackets sparsemble's speed relative to that row.",
            ["", *sizes],
            (
                [label, *(cells.get(workload, "") for workload in sizes)]
                for label, cells in rows
            ),
        )


def series(records: Iterable[Record]) -> dict[str, list[Record]]:
    """The records by what was timed, under a heading for a row."""
    return grouped(
        records,
        lambda r: (
            f"{r.workload.partition(':')[0]}: {FLOOR if r.implementation == FLOOR else PHASES[r.phase]}"
        ),
    )


def scaling(records: Sequence[Record]) -> Iterator[str]:
    for way, chosen in {
        "threads": [r for r in records if r.ranks == 1],
        "ranks": [r for r in records if r.threads == 1],
    }.items():
        counts = sorted({r.ranks * r.threads for r in chosen})
        rows = []
        for label, runs in series(chosen).items():
            ms = {r.ranks * r.threads: r.ms for r in runs}
            cells = {n: f"{figure(t)} ({ms[min(ms)] / t:.1f}×)" for n, t in ms.items()}
            rows.append([label, *(cells.get(count, "") for count in counts)])
        yield markdown(
            f"Milliseconds and speed-up, by {way}.", [way, *map(str, counts)], rows
        )


def growth(records: Sequence[Record]) -> Iterator[str]:
    def change(small: float, large: float) -> str:
        return f"{figure(small)} → {figure(large)} ({large / small:.2f}×)"

    rows = []
    for label, runs in series(records).items():
        small, large = (
            min(runs, key=lambda r: r.cells),
            max(runs, key=lambda r: r.cells),
        )
        times = (1e6 * r.ms / r.cells for r in (small, large))
        peaks = (r.peak_host_bytes / r.cells for r in (small, large))
        rows.append(
            [
                label,
                f"{small.cells:,} → {large.cells:,}",
                change(*times),
                change(*peaks),
            ]
        )
    yield markdown(
        "Per cell. The peak is the process's so far, with the benchmark's mesh and stored cells.",
        ["", "cells", "nanoseconds", "peak bytes"],
        rows,
    )


def traffic(records: Sequence[Record]) -> Iterator[str]:
    counts = sorted({r.ranks for r in records})
    rows = []
    for label, runs in series(records).items():
        cells = {r.ranks: f"{r.messages} / {r.message_bytes:,}" for r in runs}
        rows.append([label, *(cells.get(count, "") for count in counts)])
    by_level = {r.ranks: r.product_messages for r in records if r.product_messages}
    lists = (", ".join(map(str, by_level.get(count, ()))) for count in counts)
    rows.append(["a product on each level of multigrid, the finest first", *lists])
    yield markdown(
        "The most messages / bytes that a rank sends in one call, with a fixed load per rank.",
        ["ranks", *map(str, counts)],
        rows,
    )


def multigrid_column(records: Sequence[Record]) -> dict[str, str]:
    """The figures of one workload in one setting. A peer's fastest variant counts."""

    def total(runs: Sequence[Record]) -> float:
        return sum(
            r.ms for r in runs if r.phase in ("multigrid-setup", "multigrid-solve")
        )

    by_implementation = grouped(records, lambda r: r.implementation)
    ours = by_implementation.pop(OURS)
    phases = {r.phase.removeprefix("multigrid-"): r for r in ours}
    column = {
        "set-up": figure(phases["setup"].ms),
        "solve (iterations)": f"{figure(phases['solve'].ms)} ({phases['solve'].iterations})",
        "**both**": f"**{figure(total(ours))}**",
        "update, and its share of the set-up": f"{figure(phases['update'].ms)} ({phases['update'].ms / phases['setup'].ms:.0%})",
        "peak memory of set-up and update, in matrices": f"{phases['setup'].peak_in_matrices:.2f}, {phases['update'].peak_in_matrices:.2f}",
    }
    for name, runs in by_implementation.items():
        best = min(grouped(runs, lambda r: r.variant).values(), key=total)
        column[f"{NAMES[name]}: both (iterations)"] = (
            f"{figure(total(best))} ({best[0].iterations}), {total(best) / total(ours):.1f}×"
        )
    return column


def multigrid(records: Sequence[Record]) -> Iterator[str]:
    for setting, group in grouped(records, lambda r: r.setting).items():
        workloads = grouped(group, lambda r: r.workload)
        columns = [multigrid_column(runs) for runs in workloads.values()]
        yield markdown(
            f"{setting}. Milliseconds of CG to 1e-8.",
            ["", *workloads],
            ([label, *(c.get(label, "") for c in columns)] for label in columns[0]),
        )


def plot(records: Sequence[Record], picture: Path) -> None:
    """Bars of the refill's time on one rank, a panel for each device."""
    # Only the plot needs more than the standard library.
    from matplotlib.figure import Figure

    colours = {OURS: "#d95f02", FLOOR: "#c8c8c8"}
    blues = ["#1f4e79", "#5b9bd5", "#a9cce9"]
    panels = grouped((r for r in records if r.ranks == 1), lambda r: r.setting)
    canvas = Figure(figsize=(5.5 * len(panels), 5), layout="constrained")
    for column, (setting, group) in enumerate(panels.items(), 1):
        axes = canvas.add_subplot(1, len(panels), column)
        ours = fastest(group, "refill", OURS)
        bars = {OURS: ours, **dict(rivals(group, "refill"))}
        bars = dict(sorted(bars.items(), key=lambda item: item[0] != FLOOR))
        height, spare_colours = 0.85 / len(bars), iter(blues)
        for place, (name, found) in enumerate(bars.items()):
            shown = [(row, found[w].ms) for row, w in enumerate(ours) if w in found]
            drawn = axes.barh(
                [row + (place - (len(bars) - 1) / 2) * height for row, _ in shown],
                [ms for _, ms in shown],
                height,
                label=NAMES.get(name, name),
                color=colours.get(name) or next(spare_colours),
            )
            axes.bar_label(
                drawn, [figure(ms) for _, ms in shown], padding=2, fontsize=7
            )
        axes.set_yticks(range(len(ours)), list(ours))
        axes.invert_yaxis()
        axes.set(title=setting, xlabel="milliseconds per refill (shorter is better)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(
            loc="upper center", bbox_to_anchor=(0.4, -0.12), ncols=2, frameon=False
        )
    canvas.savefig(picture, dpi=130)


def main() -> None:
    layouts = {
        table.__name__: table
        for table in (comparison, scaling, growth, traffic, multigrid)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", choices=[*layouts, "plot"])
    parser.add_argument("results", type=Path, nargs="+", help="files of JSON lines")
    parser.add_argument(
        "--picture", type=Path, default="refill.svg", help="where the plot goes"
    )
    arguments = parser.parse_args()
    records = read(arguments.results)
    if not records:
        parser.error("the files hold no results")
    if arguments.layout == "plot":
        plot(records, arguments.picture)
    else:
        print(*layouts[arguments.layout](records), sep="\n", end="")


if __name__ == "__main__":
    main()
