"""Runs the jobs and prints a Markdown table. Exits with 1 if any answers disagree."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.job import all_jobs, duration, markdown_head, markdown_row

# Settings that would hold BLAS below what the processor can do.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
HEADINGS = ["Job", "Size", "Through", "fhat", "Fastest peer", "Ratio", "Target", "Peak MB", "Agree"]


def run(command):
    done = subprocess.run(command, capture_output=True, text=True, env=ENVIRONMENT)
    if done.returncode:
        print(f"{' '.join(command[2:5])} failed: {done.stderr[-800:]}", file=sys.stderr)
        return None
    return json.loads(done.stdout.strip().splitlines()[-1])


def run_r(code, arrays, folder, rscript):
    for name, values in arrays.items():
        values.astype(float).ravel(order="F").tofile(folder / f"{name}.bin")
    (folder / "shapes.json").write_text(json.dumps({k: v.shape for k, v in arrays.items()}))
    (folder / "job.R").write_text(code)
    return run([rscript, str(Path(__file__).with_name("measure.R")), str(folder)])


def contend(job, options):
    """Each contender's result, by name."""
    arrays, results = job.arrays(), {}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in arrays.items():
            np.save(Path(folder, name), values)
        for who, contender in (job.ours | ({} if options.alone else job.peers)).items():
            if not isinstance(contender, str):
                python = sys.executable if who in job.ours else options.peers
                results[who] = run([python, "-m", "benchmarks.measure", job.name, who, folder])
            elif options.rscript:
                results[who] = run_r(contender, arrays, Path(folder), options.rscript)
    return results


def rows_of(job, results):
    peers = {who: results[who] for who in job.peers if results.get(who)}
    fastest = min(peers, key=lambda who: peers[who]["seconds"], default=None)
    for through in job.ours:
        ours = results[through]
        if ours is None:
            yield [job.name, job.shape, through, "failed", "", "", "", "", "NO"]
            continue
        answer = np.array(ours["answer"])
        limit = job.tolerance * np.abs(answer).max()
        differ = [w for w, p in peers.items() if not np.abs(p["answer"] - answer).max() <= limit]
        yield [
            job.name,
            job.shape,
            through,
            duration(ours["seconds"]),
            f"{fastest} {duration(peers[fastest]['seconds'])}" if peers else "",
            f"{peers[fastest]['seconds'] / ours['seconds']:.1f}x" if peers else "",
            f"{job.target:g}x",
            "" if ours["peak"] is None else f"{ours['peak'] / 1e6:.0f}",
            f"NO: {', '.join(differ)}" if differ else "yes" if peers else "",
        ]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("words", nargs="*", help="run only jobs whose names hold one of these")
    parser.add_argument("--peers", default=sys.executable, help="the Python that has the peers")
    parser.add_argument("--rscript", default=shutil.which("Rscript"))
    parser.add_argument("--alone", action="store_true", help="time fhat without its peers")
    options = parser.parse_args()
    print(markdown_head(HEADINGS))
    agreed = True
    for job in all_jobs().values():
        if not options.words or any(word in job.name for word in options.words):
            for row in rows_of(job, contend(job, options)):
                print(markdown_row(row), flush=True)
                agreed &= not row[-1].startswith("NO")
    return 0 if agreed else 1


sys.exit(main())
