"""Break the kernel in one place at a time, and require that the testbench notices.

    python mutants.py CASES COMPILER FLAG... TESTBENCH_OBJECT

One build holds all the mutants, and the environment says which of them is awake.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

KERNEL = Path(__file__).parent / "kernel"
MUTANTS = {
    "a tie goes right": (
        "forest.h",
        "a.value - b.value > int8_t(threshold[node])",
        "a.value - b.value >= int8_t(threshold[node])",
    ),
    "a leaf's lanes are lost": ("forest.h", "wanted.takers", "LaneSet(1)"),
    "a read too many in flight": (
        "forest.h",
        "in_flight < READS_IN_FLIGHT",
        "in_flight <= READS_IN_FLIGHT",
    ),
    "no rounding": ("shape.h", "1 << (BITS - 1)", "0"),
    "samples run off the patch": (
        "shape.h",
        "clamp<0, SIDE - 1>(round_shift<ERT_SHAPE_BITS, 21>(anchor + offset))",
        "clamp<0, SIDE>(round_shift<ERT_SHAPE_BITS, 21>(anchor + offset))",
    ),
    "sums a bit too narrow": ("forest.h", "sum.to_int()", "int16_t(sum.to_int())"),
    "an odd tree is dropped": (
        "ert_kernel.cpp",
        "(is_judging ? round.judge_trees : round.trees) + 1",
        "is_judging ? round.judge_trees + 1 : round.trees",
    ),
    "a spoilt leaf passes": ("forest.h", "index != 0 || residue == 0", "true"),
    "too many fish are taken": ("ert_kernel.cpp", "FPGA_MAX_FISH", "FPGA_MAX_FISH + 1"),
    "the judge has a stage less": (
        "ert_kernel.cpp",
        "round.stages + round.judge_stages",
        "round.stages + 1",
    ),
    "the last row is mirrored wrongly": ("window.h", "row == ROWS - 2", "true"),
    "an exact quotient falls short": ("planes.h", "left >= whole << bit", "left > whole << bit"),
    "every round has the first model": ("ert_kernel.cpp", "round.first_tree", "0"),
    "a bit of a patch's RAM flips": (
        "planes.h",
        "parity_of<64>(word.low ^ word.high)",
        "parity_of<64>(word.low ^ word.high) != (at == 99)",
    ),
    "a bit of a pool's RAM flips": ("shape.h", "int8_t(value)", "int8_t(value ^ (i == 99))"),
}
_BAD_RAM = "0000000B, not"
"""A flipped bit must not merely change the shapes. The kernel's own status must say so."""
_SWITCH = '#include <stdlib.h>\nstatic const int MUTANT = atoi(getenv("MUTANT"));\n'


def build(folder: Path, compiler: list[str]) -> Path:
    copy = Path(shutil.copytree(KERNEL, folder / "kernel"))
    for number, (name, old, new) in enumerate(MUTANTS.values(), start=1):
        source = (copy / name).read_text()
        if source.count(old) != 1:
            sys.exit(f"{name} should hold {old!r} exactly once")
        (copy / name).write_text(source.replace(old, f"(MUTANT == {number} ? ({new}) : ({old}))"))
    top = copy / "ert_kernel.cpp"
    top.write_text(_SWITCH + top.read_text())
    subprocess.run([*compiler, top, "-o", copy / "bench"], check=True)
    return copy / "bench"


def first_failure(bench: Path, mutant: int, cases: Path) -> str | None:
    for case in sorted(cases.glob("small-*.case")):
        awake = {"MUTANT": str(mutant)}
        run = subprocess.run([bench, case.name], cwd=cases, env=awake, capture_output=True)
        if run.returncode:
            return run.stdout.decode().partition("\n")[0] or f"{case.name} crashed"
    return None


def main(cases: Path, compiler: list[str]) -> int:
    with tempfile.TemporaryDirectory() as folder:
        bench, survivors = build(Path(folder), compiler), 0
        if failure := first_failure(bench, 0, cases):
            sys.exit(f"the kernel fails as it is: {failure}")
        for number, fault in enumerate(MUTANTS, start=1):
            failure = first_failure(bench, number, cases)
            if failure and fault.endswith("RAM flips") and _BAD_RAM not in failure:
                failure = None
            print(f"{fault}: {failure.removeprefix('FAILED ') if failure else 'NOT CAUGHT'}")
            survivors += failure is None
    print(f"mutants: {len(MUTANTS) - survivors} passed, {survivors} failed")
    return bool(survivors)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
