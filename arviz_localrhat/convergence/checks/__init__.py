"""The checks of `diagnose`, in the order in which they judge and their reasons are listed."""

from . import (
    chains_differ,
    copied_chains,
    dependence,
    divergences,
    drift,
    large_rhat,
    low_bfmi,
    low_ess,
    nan,
    short_chains,
    stuck,
    tree_depth,
    warmup,
)

CHECKS = (
    divergences.CHECK,
    low_bfmi.CHECK,
    tree_depth.CHECK,
    copied_chains.CHECK,
    warmup.CHECK,
    stuck.CHECK,
    short_chains.CHECK,
    chains_differ.CHECK,
    drift.CHECK,
    large_rhat.CHECK,
    low_ess.CHECK,
    nan.CHECK,
    dependence.CHECK,
)
