"""Commands that are imported only when chosen, so that the rig never loads the studio."""

import argparse
import importlib
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Subcommands:
    """Each command is a module with `configure(parser)` and `run(arguments) -> int`."""

    prog: str
    module_prefix: str
    jobs: Mapping[str, str]

    def configure(self, parser: argparse.ArgumentParser) -> None:
        listing = "\n".join(f"  {name:16}{job}" for name, job in self.jobs.items())
        parser.epilog = f"commands:\n{listing}"
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.add_argument("command", choices=self.jobs, metavar="COMMAND")
        parser.add_argument(
            "rest", nargs=argparse.REMAINDER, metavar="...", help=f"see {self.prog} COMMAND --help"
        )

    def run(self, chosen: argparse.Namespace) -> int:
        module = importlib.import_module(self.module_prefix + chosen.command.replace("-", "_"))
        parser = argparse.ArgumentParser(
            prog=f"{self.prog} {chosen.command}", description=self.jobs[chosen.command]
        )
        module.configure(parser)
        return int(module.run(parser.parse_args(chosen.rest)))
