"""Times the cases `py.*` against PyTorch. docs/benchmarks.md gives the method.

The one argument is a file, to which it appends a JSON line for each case.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

import interwarp


def measure(call: Callable[[], Any], runs: int) -> tuple[float, Any]:
    """The median milliseconds after one warm-up, and the last result."""
    times, result = [], None
    for _ in range(runs + 1):
        del result
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = call()
        torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:]), result


def sums_by_torch(keys: torch.Tensor, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    distinct, ids = torch.unique(keys, return_inverse=True)
    return distinct, values.new_zeros(len(distinct)).index_add_(0, ids, values)


def are_equal(ours: Any, theirs: Any) -> bool:
    pairs = zip(ours, theirs, strict=True) if isinstance(ours, tuple) else [(ours, theirs)]
    return all(a.equal(b) for a, b in pairs)


def are_equal_groups(ours: Any, theirs: Any) -> bool:
    order = ours[0].argsort()
    return are_equal((ours[0][order], ours[1][order].float()), theirs)


def rows(count: int, groups: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Distinct keys from the whole range, rows of those, and values whose sums are exact."""
    distinct = torch.randint(-(2**63), 2**63 - 1, (groups,), device="cuda")
    keys = distinct[torch.randint(groups, (count,), device="cuda")]
    return distinct, keys, torch.randint(1000, (count,), device="cuda").float()


def main() -> None:
    torch.manual_seed(0)
    (distinct, keys, values), small = rows(10**8, 1 << 20), rows(10**4, 1000)[1:]
    wider = "our sums have 64 bits, and the peer's keys are sorted"
    cases: list[tuple[str, float, Any, Any, Any, dict[str, bool], str]] = [
        ("unique", 3, interwarp.unique, torch.unique, [keys], {}, ""),
        ("inverse", 5, interwarp.unique, torch.unique, [keys], {"return_inverse": True}, ""),
        ("isin", 10, interwarp.isin, torch.isin, [keys, distinct[: 1 << 19]], {}, ""),
        ("group", 6, interwarp.group_by, sums_by_torch, [keys, values], {}, wider),
        ("group.small", 2, interwarp.group_by, sums_by_torch, small, {}, wider),
    ]
    with open(sys.argv[1], "a") as output:
        for name, bar, ours, peer, arguments, options, difference in cases:
            runs = 201 if name.endswith("small") else 7
            interwarp.empty_cache()
            ours_ms, result = measure(partial(ours, *arguments, **options), runs)
            ours_bytes, before = interwarp.held_bytes(), torch.cuda.memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            peer_ms, expected = measure(partial(peer, *arguments, **options), runs)
            record = {
                "case": f"py.{name}",
                "ours_ms": ours_ms,
                "peer_ms": peer_ms,
                "ours_bytes": ours_bytes,
                "peer_bytes": torch.cuda.max_memory_allocated() - before,
                "bar": bar,
                "ours": "its memory includes its cache",
                "peer": f"PyTorch {torch.__version__}",
                "difference": difference,
                "gpu": torch.cuda.get_device_name(),
            }
            if not (are_equal_groups if difference else are_equal)(result, expected):
                sys.exit(f"py.{name} has a wrong result")
            del result, expected
            ratio = peer_ms / ours_ms
            print(f"py.{name:<12}{ours_ms:8.3f} ms  peer {peer_ms:8.3f} ms  ratio {ratio:.2f}")
            print(json.dumps(record), file=output)


if __name__ == "__main__":
    main()
