"""Print the benchmarks and studies as Markdown tables: python -m tests.benchmarks [section ...]."""

import argparse
import platform
import warnings

import arviz
import matplotlib

import arviz_localrhat as alr
from tests.benchmarks import (
    cold_start,
    crossings,
    headline,
    inputs,
    interfaces,
    memory,
    samplers,
    sbc_study,
    study,
    summaries,
    targets,
    verdicts,
)

SECTIONS = {
    "headline": [headline.rows],
    "targets": [targets.rows],
    "cold-start": [cold_start.rows],
    "memory": [memory.rows],
    "interfaces": [interfaces.rows],
    "inputs": [inputs.rows],
    "summary": [summaries.scale_rows],
    "store": [memory.store_rows],
    "samplers": [samplers.runner_rows],
    "faults": [verdicts.power_rows],
    "false-alarms": [verdicts.parameter_count_rows, verdicts.chain_count_rows],
    "power": [study.example_rows, study.long_run_rows],
    "level": [study.family_rows, study.chain_count_rows],
    "plots": [crossings.rows],
    "dependence": [study.correlation_rows, study.wishart_rows],
    "real-fits": [verdicts.real_fit_rows],
    "sbc": [sbc_study.level_rows, sbc_study.power_rows, sbc_study.eight_schools_rows],
    "sbc-runner": [sbc_study.runner_rows],
}
USUAL = ["headline", "targets", "cold-start", "memory"]

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
parser.add_argument(
    "sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default: the first 4"
)
sections = parser.parse_args().sections or USUAL
if unknown := set(sections) - SECTIONS.keys():
    parser.error(f"unknown sections {sorted(unknown)}")

threads = alr.get_num_threads()
matplotlib.use("agg")
warnings.simplefilter("ignore")
print(f"Python {platform.python_version()}, ArviZ {arviz.__version__}, {threads} threads")
for section in sections:
    for table in SECTIONS[section]:
        print()
        for number, row in enumerate(table()):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if number == 0:
                print("|---" * len(row) + "|")
