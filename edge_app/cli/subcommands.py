"""Commands that are imported only when chosen, so that the rig never loads the studio."""

import argparse
import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import cast

from edge_app.cli.options import Options


@dataclass(frozen=True)
class Subcommands:
    """Each command is a module with `configure(add)` and `run(arguments) -> int`.

    One that works alone, and has further commands too, names those in `SUBCOMMANDS`.
    """

    prog: str
    groups: Mapping[str, Mapping[str, str]]
    """The commands and their jobs, by what comes before a command in its module's name."""

    @property
    def jobs(self) -> dict[str, str]:
        return {name: job for group in self.groups.values() for name, job in group.items()}

    def describe(self, add: Options) -> None:
        parser = cast(argparse.ArgumentParser, add.parser)
        listing = "\n".join(f"  {name:16}{job}" for name, job in self.jobs.items())
        parser.epilog = f"commands:\n{listing}"
        parser.formatter_class = argparse.RawDescriptionHelpFormatter

    def configure(self, add: Options) -> None:
        self.describe(add)
        add("command COMMAND", choices=self.jobs)
        add.parser.add_argument(
            "rest", nargs=argparse.REMAINDER, metavar="...", help=f"see {self.prog} COMMAND --help"
        )

    def module_of(self, chosen: argparse.Namespace) -> ModuleType:
        prefix = next(prefix for prefix, group in self.groups.items() if chosen.command in group)
        return importlib.import_module(prefix + chosen.command.replace("-", "_"))

    def run(self, chosen: argparse.Namespace) -> int:
        module = self.module_of(chosen)
        own: Subcommands | None = getattr(module, "SUBCOMMANDS", None)
        if own and chosen.rest and chosen.rest[0] in own.jobs:
            return own.run(argparse.Namespace(command=chosen.rest[0], rest=chosen.rest[1:]))
        parser = argparse.ArgumentParser(
            prog=f"{self.prog} {chosen.command}", description=self.jobs[chosen.command]
        )
        module.configure(Options(parser))
        return int(module.run(parser.parse_args(chosen.rest)))
