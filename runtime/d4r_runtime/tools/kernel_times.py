"""Times a release's kernels and our own on one GPU, with the same weights, size and arithmetic."""

from dataclasses import replace
from typing import Any

from d4r_base.errors import D4rError
from d4r_runtime.network.verification import prove
from d4r_runtime.tools.bench import time_network
from d4r_runtime.tools.options import Options
from d4r_runtime.tools.session import open_session
from d4r_runtime.tools.workload import choose_workload, open_network

ORIGINS = {"release": "the release's kernels", "bundled": "d4r-suite's kernels"}

Times = dict[str, Any]


def time_set(fields: dict[str, Any], origin: str) -> Times:
    """One set's median time, and each of its kernels'. A set that gives a wrong result has none.

    It runs in a child process. No game uses our kernels, so nothing here can fail a self-test.
    """
    with open_session(replace(Options(**fields), kernels=origin)) as session:
        work = choose_workload(session.options, session.on_gpu)
        network, code = open_network(session, work)
        assert code
        for result in prove(network, code.build, phases=1, launches=0).layers:
            if not result.verdict.ok:
                raise D4rError(
                    f"{result.layer} gives a wrong result here: {result.verdict}.",
                    id="kernels.wrong-result",
                    remedy="Please send us a report.",
                )
        timing = time_network(network, session.on_gpu)
    return {
        "mode": code.build.mode,
        "fp8": code.build.fp8,
        "milliseconds": timing.device.median,
        "layers": timing.layers_data(),
    }


def describe_times(times: dict[str, Times]) -> list[str]:
    """A line for each set, by its origin."""
    lines = []
    for origin, timed in times.items():
        if "error" in timed:
            lines.append(f"Time of {ORIGINS[origin]}: not measured. {timed['error']}")
            continue
        arithmetic = f"{timed['mode']}, FP8" if timed["fp8"] else timed["mode"]
        line = f"Time of {ORIGINS[origin]} ({arithmetic}): {timed['milliseconds']:.3f} ms"
        if origin != "release" and (theirs := times["release"].get("milliseconds")):
            line += f", {timed['milliseconds'] / theirs:.2f} times the release's"
        lines.append(line)
    return lines
