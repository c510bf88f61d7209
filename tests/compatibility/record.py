#!/usr/bin/env python3
"""Records what a release stores and answers, or refreshes the answers that may change on purpose."""

import argparse
import sys
from pathlib import Path

from questions import all_questions
from session import RELEASES, Json, answers, read_recording, write_recording
from stored_files import write_archive


def record(program: Path, path: Path, questions: list[Json]) -> None:
    replies = answers(program, path.parents[1], questions)
    write_recording(path, [{"question": q, "answer": a} for q, a in zip(questions, replies, strict=True)])
    print(f"{path.relative_to(RELEASES)}: {len(questions)} answers")


def unasked(name: str, questions: list[Json]) -> list[Json]:
    """Leaves out what an earlier release's recording already checks."""
    earlier = [
        step["question"] for path in RELEASES.glob(f"*/{name}.json.gz") for step in read_recording(path)
    ]
    if name.startswith("current/") and earlier:
        return []
    if name not in ("promised/problems", "promised/perfconfigs"):
        return questions  # Their answers come from the release's own files.
    new = [question for question in questions if question not in earlier]
    return [*(q for q in questions if q["kind"] == "serve" and q not in new), *new] if new else []


def record_release(program: Path, source: Path, release: Path) -> None:
    if (release / "promised").exists():
        sys.exit(f"{release} is recorded, and its promises never change")
    release.mkdir(exist_ok=True)
    header = next((source / "client").rglob("tiletune.h")).read_bytes()
    if all(earlier.read_bytes() != header for earlier in RELEASES.glob("*/tiletune.h")):
        (release / "tiletune.h").write_bytes(header)
    write_archive(program, source, release / "files.tar.gz")
    for name, questions in all_questions(program, source, release).items():
        if new := unasked(name, questions):
            record(program, release / f"{name}.json.gz", new)


def refresh(program: Path, release: Path, parts: list[str]) -> None:
    known = {path.name.removesuffix(".json.gz"): path for path in release.glob("current/*.json.gz")}
    if not known.keys() >= set(parts):
        sys.exit(f"only these parts of {release.name} can be refreshed: {', '.join(sorted(known))}")
    for part in parts:
        record(program, known[part], [step["question"] for step in read_recording(known[part])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder, directly inside the source that it is of")
    parser.add_argument("release", help="the name of a folder under releases/")
    parser.add_argument("--refresh", nargs="+", metavar="PART", help="answer these parts of current/ again")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    if arguments.refresh:
        refresh(build / "tiletune", RELEASES / arguments.release, arguments.refresh)
    else:
        record_release(build / "tiletune", build.parent, RELEASES / arguments.release)


if __name__ == "__main__":
    main()
