"""How many published models the doctor examines with no flag, and what it finds in them.

python benchmarks/doctor.py FOLDER [NAME...]

FOLDER has a folder for each project, with a file `entry.txt` that holds the path of the model's
file in it. The doctor runs those files, so read them first. Read the code behind each finding too:
only that can tell a fault from a false alarm.
"""

import argparse
import contextlib
import io
import json
import time
from pathlib import Path

from toushi.cli.main import main


def examine(project):
    """Return the exit status, and what the command printed or its error."""
    entry = (project / "entry.txt").read_text("utf-8").strip()
    output, errors = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(project),
        contextlib.redirect_stdout(output),
        contextlib.redirect_stderr(errors),
    ):
        status = main(["doctor", entry, "--json"])
    return status, errors.getvalue() if status == 2 else json.loads(output.getvalue())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("names", nargs="*", help="only these projects")
arguments = parser.parse_args()
projects = sorted(entry.parent for entry in arguments.folder.glob("*/entry.txt"))
projects = [x for x in projects if x.name in arguments.names or not arguments.names]
examined = 0
for project in projects:
    began = time.process_time()
    status, result = examine(project)
    print(f"{project.name}: exit {status}, {time.process_time() - began:.1f} CPU seconds")
    if status == 2:
        print(f"  {result.strip()}")
        continue
    examined += 1
    for label, entries in (("FINDING", result["findings"]), ("note", result["notes"])):
        for entry in entries:
            print(f"  {label} {entry['code']}: {entry['evidence']}")
    print(f"  checked: {' '.join(result['checked'])}")
print(f"{examined} of {len(projects)} were examined with no flag.")
