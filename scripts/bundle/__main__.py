"""Makes an installed tree independent of the conda environment that built it. Called by cmake/Bundle.cmake.in."""

import argparse
import sys
from pathlib import Path

from libraries import copy_libraries, find_libraries
from notices import conda_notices, crate_notices, npm_notices, write_notices


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--environment", type=Path, required=True)
    parser.add_argument("--tree", type=Path, required=True)
    parser.add_argument("--component", required=True)
    parser.add_argument("--programs", nargs="+", required=True, help="names in the tree's bin/")
    parser.add_argument("--compiled-in", nargs="*", default=[], help="conda packages that leave no library")
    parser.add_argument("--npm", default="", help="a folder whose npm packages are compiled in")
    parser.add_argument("--crates", default="", help="a folder with the licences of Rust crates that are compiled in")
    given = parser.parse_args()
    if not (given.environment / "conda-meta").is_dir():
        sys.exit("Only conda's libraries can be bundled. Use `./run package`, or `cmake --install` with your own.")

    libraries = find_libraries([given.tree / "bin" / name for name in given.programs], given.environment / "lib")
    copy_libraries(libraries, given.environment, given.tree / "lib")
    notices = conda_notices(given.environment, libraries, given.compiled_in)
    notices += npm_notices(Path(given.npm)) if given.npm else []
    notices += crate_notices(Path(given.crates)) if given.crates else []
    write_notices(given.tree / "share/promptherd" / f"NOTICES-{given.component}.txt", given.programs, notices)


try:
    main()
except OSError as error:
    sys.exit(f"Could not bundle the libraries: {error}")
