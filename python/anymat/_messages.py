"""The engine names options of reading as the command does, and counts columns from 1."""

import re


def in_readers_terms(message: str) -> str:
    """For anymat.io.read."""
    for pattern, replacement in {
        r"--(label|ignore) (\d+)": lambda found: f"{found[1]}={int(found[2]) - 1}",
        r"--(label|ignore) (\w+)(?=;|$)": lambda found: f"{found[1]}='{found[2]}'",
        r"--format ([a-z-]+)": lambda found: f"format='{found[1]}'",
        r"--header or --no-header": lambda _: "header=True or header=False",
        r"--header": lambda _: "header=True",
        r"--first-index ([01])": lambda found: f"zero_based={found[1] == '0'}",
        r"--first-index": lambda _: "zero_based=",
        r"--(labels|label|weight|ignore|format)\b ?(?=FILE)": lambda found: f"{found[1]}=",
        r"--(labels|label|weight|ignore|format)\b": lambda found: f"{found[1]}=",
        r"column '#(\d+)'": lambda found: f"column {int(found[1]) - 1}",
        r"its number, from 1 to (\d+)": lambda found: f"its position, from 0 to {int(found[1]) - 1}",
    }.items():
        message = re.sub(pattern, replacement, message)
    return message


def in_learners_terms(message: str) -> str:
    """For a learner, which takes the labels' column or files as y, and no other option."""
    message = re.sub(r"--label (\w+)(?=;|$)", r"y='\1'", message)
    message = re.sub(r"--labels?\b( (?=FILE))?", "y=", message)
    if not re.search(r"--(weight|ignore|format|header|first-index)", message):
        return message
    note = "Options other than y are those of anymat.io.read, whose result the model takes"
    return f"{in_readers_terms(message)}. {note}"
