"""The `[web]` table, and the arguments that say the same on a command line."""

import argparse
import ipaddress
from pathlib import Path
from typing import Annotated, Any

import msgspec

from edge_app.errors import FishgaugeError

FIRST_PORT = 8750


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class WebSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, msgspec.Meta(min_length=1, max_length=253)] = "127.0.0.1"
    port: Annotated[int, msgspec.Meta(ge=0, le=65_535)] | None = None
    """None takes the first free one from FIRST_PORT, and 0 any free one."""
    token_file: Path | None = None

    def __post_init__(self) -> None:
        if not (self.token_file or is_loopback(self.host)):
            raise ValueError(
                f"others can reach {self.host}, so it needs a `token_file`; a missing one is made"
            )


def add_web_arguments(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "--host", help="the address to listen on (default: 127.0.0.1); others need --token-file"
    )
    parser.add_argument(
        "--port",
        type=int,
        metavar="N",
        help=f"0 takes any free port (default: the first free one from {FIRST_PORT})",
    )
    parser.add_argument(
        "--token-file",
        type=Path,
        metavar="FILE",
        help="holds the token that visitors must give; it is made if it is missing",
    )


def given_web_arguments(arguments: argparse.Namespace) -> dict[str, Any]:
    given = {name: getattr(arguments, name) for name in WebSettings.__struct_fields__}
    return {name: value for name, value in given.items() if value is not None}


def web_settings(arguments: argparse.Namespace, base: WebSettings | None = None) -> WebSettings:
    """What `add_web_arguments` gathered, laid over `base`."""
    if not 0 <= (arguments.port or 0) <= 65_535:
        raise FishgaugeError(f"--port must be from 0 to 65535, not {arguments.port}")
    kept = msgspec.structs.asdict(base or WebSettings())
    try:
        return WebSettings(**kept | given_web_arguments(arguments))
    except ValueError as error:
        raise FishgaugeError(str(error).replace("a `token_file`", "--token-file FILE")) from None
