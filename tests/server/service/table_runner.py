"""A runner that reads its invented results from its argument, a JSON object of `build`, `device` and `table`.

The table maps each config to a time or a status, or to such values by -m or by type, with "*" for the rest. A
config whose value is null is outside the problem's space. Two times are cold and under load.
"""

import json
import sys
from typing import Any


def value_on(problem: str, entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    words = problem.split()
    keys = [words[words.index(flag) + 1] for flag in ("-m", "-t")]
    return next((entry[key] for key in [*keys, "*"] if key in entry), None)


def reply_to(ask: dict[str, Any], script: dict[str, Any]) -> dict[str, Any]:
    if ask["ask"] == "describe":
        return {
            "kernels": "mine",
            "build": script["build"],
            "device": script["device"],
            "fields": ["block", "warps"],
            "sustains": any(isinstance(entry, list) for entry in script["table"].values()),
        }
    if ask["ask"] not in ("space", "measure"):
        return {"status": "unknown"}
    values = {config: value_on(ask["problem"], entry) for config, entry in script["table"].items()}
    if ask["ask"] == "space":
        return {"perfconfigs": [config for config, value in values.items() if value is not None]}
    value = values[ask["perfconfig"]]
    if isinstance(value, list):
        value = value["sustain" in ask]
    if isinstance(value, str):
        return {"status": value, "reason": "scripted"}
    return {"status": "ok", "nanoseconds": [value] * ask["samples"]}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(reply_to(json.loads(line), json.loads(sys.argv[1]))), flush=True)
