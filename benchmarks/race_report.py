"""Turns the times of races into the table and the chart of the docs. Needs matplotlib.

    python benchmarks/race_report.py RUN.json... --no-reuse RUN.json... --chart docs/images/race.svg

A run is `{workload: {contender: seconds}}`. Each ratio is taken within one run, and the median over runs is shown.
"""

import argparse
import json
from pathlib import Path
from statistics import geometric_mean, median, mode

import matplotlib.pyplot as plt

COLOURS = {"buffer reuse on": "#1f63b0", "buffer reuse off": "#a9c4e4"}


def best_peer(times):
    return min((who for who in times if who != "opreg"), key=times.get)


def ratios(runs, workload):
    return [run[workload][best_peer(run[workload])] / run[workload]["opreg"] for run in runs]


def spread(values):
    return f"{median(values):.2f}x" + (f" ({min(values):.2f} to {max(values):.2f})" if len(values) > 1 else "")


def print_table(runs, without_reuse):
    print(
        "| Workload | opreg, µs | Best peer | Speed-up | With reuse off | Over TensorFlow |\n|---|--:|---|--:|--:|--:|"
    )
    for name in runs[0]:
        times = [run[name] for run in runs]
        cells = [f"`{name}`", f"{median(t['opreg'] for t in times) * 1e6:,.1f}", mode(map(best_peer, times))]
        cells += [spread(ratios(runs, name)), spread(ratios(without_reuse, name))]
        print("|", " | ".join(cells), f"| {median(t['tensorflow'] / t['opreg'] for t in times):.1f}x |")
    means = [[geometric_mean(ratios([run], name)[0] for name in run) for run in rs] for rs in (runs, without_reuse)]
    print(f"| geometric mean | | | {spread(means[0])} | {spread(means[1])} | |")


def draw_chart(runs, without_reuse, path):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 10})
    figure, axes = plt.subplots(figsize=(8, 5.5), layout="constrained")
    names = sorted(runs[0], key=lambda name: median(ratios(runs, name)))
    for (label, colour), some, shift in zip(COLOURS.items(), (runs, without_reuse), (0.2, -0.2), strict=True):
        values = [median(ratios(some, name)) for name in names]
        places = [position + shift for position in range(len(names))]
        bars = axes.barh(places, [value - 1 for value in values], 0.38, left=1, color=colour, label=label)
        axes.bar_label(bars, [f"{value:.2f}x" for value in values], padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.2, 25), xlabel="best peer's time / opreg's time")
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8, 16], ["0.25x", "0.5x", "1x", "2x", "4x", "8x", "16x"])
    axes.set_yticks(range(len(names)), names)
    axes.minorticks_off()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--no-reuse", nargs="+", type=Path, required=True, help="runs with OPREG_BUFFER_CACHE_MB=0")
    parser.add_argument("--chart", type=Path)
    args = parser.parse_args()
    runs, without_reuse = ([json.loads(path.read_text()) for path in paths] for paths in (args.runs, args.no_reuse))
    print_table(runs, without_reuse)
    if args.chart:
        draw_chart(runs, without_reuse, args.chart)


if __name__ == "__main__":
    main()
