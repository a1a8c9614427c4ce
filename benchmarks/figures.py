"""Run the benchmarks that docs/figures.md shows, and rewrite its tables.

benchmarks/run figures

Each table follows a comment that holds its command. The page's other text is left as it is.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PAGE = HERE.parent / "docs" / "figures.md"
TABLE = re.compile(r"^(<!-- run: (.*?) -->\n)(.*?)(?=^<!-- end -->)", re.MULTILINE | re.DOTALL)


def machine() -> str:
    cpu = dict(re.findall(r"^(.*?)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    version = subprocess.check_output(["nabe", "--version"], text=True).strip()
    name = f"{cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']})"
    return f"The processor is {name}, with {os.cpu_count()} cores. The build is `{version}`.\n"


def output(command: str) -> str:
    if command == "machine":
        return machine()
    name, *arguments = command.split()
    print(command, file=sys.stderr, flush=True)
    script = [sys.executable, HERE / f"{name}.py", *arguments]
    done = subprocess.run(script, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{command} failed")
    return done.stdout


def main() -> None:
    page = PAGE.read_text()
    for start, command, old in TABLE.findall(page):
        page = page.replace(start + old, f"{start}\n{output(command)}\n")
        PAGE.write_text(page)


if __name__ == "__main__":
    main()
