"""Where a submitted command starts, on the cluster's head."""

import json
import os
import sys
from pathlib import Path

MANIFEST = "submission.json"


def main() -> None:
    """Relative paths mean what they meant to the submitter, if this machine has that folder.

    A job file or ontology that differs here, or isn't here, is replaced by the copy that came with the job.
    """
    from jobs import cli

    home = Path.cwd()
    manifest = json.loads((home / MANIFEST).read_text())
    if Path(manifest["folder"]).is_dir():
        os.chdir(manifest["folder"])
    for index, name in manifest["copies"].items():
        original, copy = Path(sys.argv[1 + int(index)]), home / name
        if not original.is_file() or original.read_bytes() != copy.read_bytes():
            sys.argv[1 + int(index)] = str(copy)
    cli.main()


if __name__ == "__main__":
    main()
