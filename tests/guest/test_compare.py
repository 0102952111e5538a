# SPDX-License-Identifier: MIT
"""cgperf compare, on loops of known length."""

import random

import pytest

# Runs $1 instructions, and as many more as the next line of the noise says.
NOISY = """read -r extra <&3 && exec workload loop $(($1 + extra))"""


def compare(guest, a, b, noise, seed=0):
    """Of every run, uniform from 0 to `noise` instructions."""
    numbers = random.Random(seed).choices(range(noise + 1), k=100)
    guest.put("/tmp/noise", "".join(f"{n}\n" for n in numbers))
    guest.put("/tmp/noisy", NOISY)
    commands = f"-- sh /tmp/noisy {a} -- sh /tmp/noisy {b}"
    return guest.json(f"cgperf compare --json {commands} 3</tmp/noise")


@pytest.mark.guest(arch="arm64", exact=True)
def test_finds_two_percent(guest, figure):
    guest.daemon("-e", "instructions:u")
    result = compare(guest, 20_000_000, 20_400_000, 200_000)
    found = result["events"]["instructions:u"]
    figure("400,000 instructions", f"{found['low']:,.0f} to {found['high']:,.0f}")
    assert found["differs"]
    assert found["low"] < 400_000 < found["high"]
    assert result["events"]["duration_time"]["differs"]


@pytest.mark.guest(exact=True, slow=True)
def test_finds_nothing_in_noise(guest, figure):
    guest.daemon()
    trials = [compare(guest, 5_000_000, 5_000_000, 1_000_000, seed) for seed in range(20)]
    clean = sum(not any(e.get("differs") for e in t["events"].values()) for t in trials)
    figure("trials with no difference in any event", f"{clean} of 20")
    assert all(trial["events"]["cpu-clock"]["state"] == "counted" for trial in trials)
    assert clean >= 18


@pytest.mark.guest(pmu="zen4", exact=True, slow=True)
def test_compares_metrics(guest):
    guest.daemon()
    core = guest.model.core
    a, b = (
        f"workload -m {core.mix({'instructions': ipc * core.rate('cycles')})} spin 100"
        for ipc in (1, 2)
    )
    result = guest.json(f"cgperf compare -j -r 3 -M instructions_per_cycle -- {a} -- {b}")
    ipc = result["metrics"]["instructions_per_cycle"]
    assert (ipc["a"], ipc["b"]) == pytest.approx((1, 2), rel=0.02)
    assert ipc["differs"]
