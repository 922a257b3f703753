"""Runs ranks.py under torchrun."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
ON_GPU = os.environ["INTERWARP_DEVICE"] != "simulator"


def ranks_that_pass(backend, count, job, folder):
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
    # With no port of its own, the launcher takes a free one.
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    program = [Path(__file__).with_name("ranks.py"), backend, job, folder]
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    subprocess.run([*launcher, *loopback, *program], check=True, timeout=240, env=environment)
    return sorted(path.name for path in folder.glob("passed-*"))


@pytest.mark.parametrize(
    ("backend", "count"), [("nccl", 1), ("gloo", 4)] if ON_GPU else [("gloo", 2), ("gloo", 3)]
)
def test_all_ranks_agree_with_one(backend, count, tmp_path):
    assert len(ranks_that_pass(backend, count, "work", tmp_path)) == count


def test_a_dead_rank_ends_the_others_call(tmp_path):
    assert ranks_that_pass("gloo", 2, "die", tmp_path) == ["passed-0"]
