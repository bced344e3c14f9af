"""d4r-config: read and change a game's settings."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from d4r_base.errors import D4rError
from d4r_base.version import __version__
from d4r_runtime.tools.console import Parser, Reply, explain, run, warn

if TYPE_CHECKING:
    from d4r_installer.games.model import Game
    from d4r_installer.settings import File, SettingsChange

_EXAMPLES = """\
examples:
  d4r-config "Cyberpunk 2077" set DLSS.Model M
  d4r-config 1091500 get Kernels.PreferAccuracy
  d4r-config . list --verbose
  d4r-config . set Spoofing.Dxgi false --optiscaler
  d4r-config 1091500 copy 870780 2215430 --key DLSS.Model
"""
_TAKES_A_VALUE = ("--backup-root", "--key")
_HERE = "\0"  # no command line can hold it


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return run(_parser(), lambda args: _ACTIONS[args.action](args), _with_game(words))


def _parser() -> Parser:
    parser = Parser(
        prog="d4r-config",
        usage="%(prog)s [GAME] {get,set,unset,list,validate,copy} ...",
        description="Read and change a game's d4r.ini. `d4r-install --undo` reverses a change.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"d4r-suite {__version__}")
    parser.add_argument(
        "game", metavar="GAME", help="a folder, a Steam app id or a name; by default, the game here"
    )
    actions = parser.add_subparsers(dest="action", required=True, prog="d4r-config GAME")
    commands = {name: actions.add_parser(name, help=act.__doc__) for name, act in _ACTIONS.items()}
    for command in (parser, *commands.values()):
        unset: dict[str, Any] = {"default": argparse.SUPPRESS}
        command.add_argument("--optiscaler", action="store_true", help="use OptiScaler.ini", **unset)
        command.add_argument(
            "--backup-root", type=Path, metavar="DIR", help="where backups are kept", **unset
        )
    parser.set_defaults(optiscaler=False, backup_root=None)
    for name in ("get", "set", "unset"):
        commands[name].add_argument("key", metavar="KEY", help="Section.Key, in any letter case")
    commands["set"].add_argument("value", metavar="VALUE")
    commands["list"].add_argument("--verbose", "-v", action="store_true", help="explain each option")
    commands["copy"].add_argument("others", metavar="OTHER", nargs="+", help="a game to copy to")
    commands["copy"].add_argument(
        "--key", action="append", default=[], help="copy only this; may be repeated"
    )
    return parser


def _with_game(words: list[str]) -> list[str]:
    """Stand in for a GAME that was left out, which argparse cannot tell from the action."""
    plain = [
        index
        for index, word in enumerate(words)
        if not word.startswith("-") and (index == 0 or words[index - 1] not in _TAKES_A_VALUE)
    ]
    first, second, *_ = [*(words[index] for index in plain), "", ""]
    if first in _ACTIONS and second not in _ACTIONS:
        return [*words[: plain[0]], _HERE, *words[plain[0] :]]
    return words


def _get(args: argparse.Namespace) -> Reply:
    """print a setting's effective value"""
    from d4r_installer.settings import Installation, read_setting

    setting = read_setting(Installation(_locate(args.game)), args.key, _file(args))
    if setting.note:
        warn(setting.note)
    return Reply(setting.value, setting._asdict())


def _set(args: argparse.Namespace) -> Reply:
    """check a value and write it"""
    return _change(args, args.value)


def _unset(args: argparse.Namespace) -> Reply:
    """remove a key, so that its default applies"""
    return _change(args, None)


def _list(args: argparse.Namespace) -> Reply:
    """show every setting, and where its value comes from"""
    from d4r_installer.settings import Installation, read_settings
    from d4r_runtime.config import options_for

    install = Installation(_locate(args.game))
    settings = read_settings(install, _file(args))
    options = (
        {}
        if args.optiscaler
        else {option.name: option for option in options_for(install.dialect, install.tag)}
    )
    width = max((len(setting.key) for setting in settings), default=0)
    lines, rows = [], []
    for setting in settings:
        lines.append(f"{setting.key:<{width}}  {setting.value:<14}  {setting.source}")
        rows.append(setting._asdict())
        if option := options.get(setting.key):
            rows[-1] |= {"default": option.default, "accepts": option.accepts, "help": option.help}
            if args.verbose:
                lines += [
                    f"    {option.help}",
                    f"    Takes {option.accepts}; the default is {option.default}.",
                ]
    for text in dict.fromkeys(setting.note for setting in settings if setting.note):
        warn(text)
    return Reply("\n".join(lines), {"file": install.file_path(_file(args)), "settings": rows})


def _validate(args: argparse.Namespace) -> Reply:
    """explain what the game would skip or misread"""
    from d4r_installer.settings import Installation, validate_settings

    install = Installation(_locate(args.game))
    path, issues = install.file_path(_file(args)), validate_settings(install, _file(args))
    lines = [
        f"{issue.place(path.name)}: {issue.severity}: {issue.message} {issue.remedy}" for issue in issues
    ]
    data = {"file": path, "issues": [issue._asdict() for issue in issues]}
    valid = all(issue.severity != "problem" for issue in issues)
    return Reply("\n".join(lines) or f"{path} is valid.", data, valid)


def _copy(args: argparse.Namespace) -> Reply:
    """give other games this game's settings"""
    from d4r_installer.settings import Installation, copy_settings, read_setting

    source, others = _locate(args.game), [_locate(other) for other in args.others]
    for key in args.key:  # a mistyped key is refused once, not for each game
        read_setting(Installation(source), key, _file(args))
    lines, results = [], []
    for game in others:
        try:
            change = copy_settings(source, game, args.key, _file(args), args.backup_root)
            reply = _describe(change, f"{game.name}: ")
        except (D4rError, OSError) as error:
            reply = Reply(f"{game.name}: {explain(error)}", {"error": explain(error)}, ok=False)
        lines.append(reply.text)
        results.append({"name": game.name, "ok": reply.ok, **reply.data})
    return Reply("\n".join(lines), {"games": results}, all(result["ok"] for result in results))


def _change(args: argparse.Namespace, value: str | None) -> Reply:
    from d4r_installer.settings import change_settings

    return _describe(change_settings(_locate(args.game), {args.key: value}, _file(args), args.backup_root))


def _describe(change: "SettingsChange", subject: str = "") -> Reply:
    for text in change.warnings:
        warn(subject + text)
    parts = [
        f"{key} is unset" if value is None else f"{key} = {value}" for key, value in change.values.items()
    ]
    text = (
        subject
        + (", ".join(parts) or "the settings are the same")
        + ("" if change.changed else " (no change)")
    )
    data = {
        "file": change.path,
        "changed": change.changed,
        "values": change.values,
        "warnings": change.warnings,
    }
    return Reply(text, data)


def _locate(query: str) -> "Game":
    from d4r_installer.cli.prompts import chooser
    from d4r_installer.games.locate import locate

    return locate(None if query == _HERE else query, choose=chooser())


def _file(args: argparse.Namespace) -> "File":
    return "optiscaler" if args.optiscaler else "d4r"


_ACTIONS: dict[str, Callable[[argparse.Namespace], Reply]] = {
    "get": _get,
    "set": _set,
    "unset": _unset,
    "list": _list,
    "validate": _validate,
    "copy": _copy,
}
