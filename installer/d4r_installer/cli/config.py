"""d4r-config: read and change a game's settings."""

import argparse
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from d4r_base.errors import UsageError
from d4r_base.progress import silent
from d4r_base.version import __version__
from d4r_installer.actions import gates, library, settings
from d4r_installer.actions.runner import perform
from d4r_installer.actions.table import CONFIGURE
from d4r_installer.checks.settings import issues
from d4r_installer.cli.prompts import as_runnable, at_terminal, hinting
from d4r_installer.cli.replies import HEADING, GameReply, change_verdict, games_reply, table
from d4r_installer.desired.inis import describe
from d4r_installer.desired.options import Options
from d4r_installer.desired.saved import read_favourites
from d4r_installer.games.game import Game
from d4r_installer.games.locate import locate
from d4r_installer.installation import Installation
from d4r_runtime.config import options_for
from d4r_runtime.kinds import INI, OPTISCALER_INI
from d4r_runtime.tools.console import Parser, Reply, run, warn
from d4r_runtime.tools.progress_bars import show_progress

_EXAMPLES = """\
examples:
  d4r-config "Cyberpunk 2077" set DLSS.Model M
  d4r-config 1091500 get Kernels.PreferAccuracy
  d4r-config . list --verbose
  d4r-config --defaults --all set Kernels.PreferAccuracy true
  d4r-config . set Spoofing.Dxgi false --optiscaler
  d4r-config 1091500 copy 870780 2215430 --key DLSS.Model
"""
_TAKES_A_VALUE = ("--backup-root", "--key")
_HERE = "\0"  # no command line can hold it


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    return run(_parser(), _act, _with_value(_with_game(words)))


def _act(args: argparse.Namespace) -> Reply:
    with hinting():
        gates.refuse_root()
        if args.defaults or args.all:
            return _without_game(args)
        game = _locate(args.game)
    with hinting(game.folder):
        return _ACTIONS[args.action](game, args).reply


def _without_game(args: argparse.Namespace) -> Reply:
    if args.game != _HERE or args.action == "copy" or (args.defaults and args.action == "validate"):
        message = "--defaults and --all stand for the game in get, set, unset and list."
        raise UsageError(message, id="options.conflict", remedy="Leave them out, or the game.")
    if not args.defaults:
        return _on_all(args)
    favourites = _favourites(args)
    if not args.all:
        return favourites
    games = _on_all(args)
    return Reply(f"{favourites.text}\n{games.text}", favourites.data | games.data, games.ok)


def _favourites(args: argparse.Namespace) -> Reply:
    if args.action in ("set", "unset"):
        values = dict([settings.set_favourite(args.key, args.value, args.ini)])
        return Reply(f"For every later first install, {describe(values)}.", {"defaults": values})
    favourites = read_favourites()[args.ini]
    if args.action == "list":
        return Reply(table(list(favourites.items())) or "There are no favourites.", {"defaults": favourites})
    key, _ = settings.for_any_game(args.key, None, args.ini)
    value = next((value for name, value in favourites.items() if name.lower() == key.lower()), "auto")
    return Reply(value, {"key": key, "value": value})


def _on_all(args: argparse.Namespace) -> Reply:
    if args.action == "set":  # a mistyped key is refused once, not for each game
        settings.for_any_game(args.key, args.value, args.ini)
    folders, warnings = library.games_with_d4r(args.backup_root)
    return games_reply(library.on_each(folders, lambda game: _ACTIONS[args.action](game, args)), warnings)


def _parser() -> Parser:
    parser = Parser(
        prog="d4r-config",
        usage="%(prog)s [GAME | --defaults | --all] {get,set,unset,list,validate,copy} ...",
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
        add = command.add_argument_group("which settings").add_argument
        add(
            "--defaults", action="store_true", help="your favourites, which every first install gets", **unset
        )
        add("--all", action="store_true", help="those of every game that has d4r", **unset)
        text = "those in OptiScaler.ini"
        add("--optiscaler", dest="ini", action="store_const", const=OPTISCALER_INI, help=text, **unset)
        add = command.add_argument_group("as in d4r-install").add_argument
        add("-y", "--yes", action="store_true", help="accept the downloads' licences", **unset)
        add("--allow-anti-cheat", action="store_true", help="although the game may ban you for d4r", **unset)
        add("--backup-root", type=Path, metavar="DIR", help="where backups are kept", **unset)
    parser.set_defaults(
        ini=INI, value=None, yes=False, defaults=False, all=False, allow_anti_cheat=False, backup_root=None
    )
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
    plain = _plain(words)
    first, second, *_ = [*(words[index] for index in plain), "", ""]
    if first in _ACTIONS and second not in _ACTIONS:
        return [*words[: plain[0]], _HERE, *words[plain[0] :]]
    return words


def _with_value(words: list[str]) -> list[str]:
    """Take `set KEY=VALUE` for `set KEY VALUE`. An optional VALUE could not follow a flag."""
    match _plain(words):
        case [_, action, key] if words[action] == "set" and "=" in words[key]:
            return [*words[:key], *words[key].split("=", 1), *words[key + 1 :]]
    return words


def _plain(words: list[str]) -> list[int]:
    """Where the words are that are neither flags nor their values."""
    return [
        index
        for index, word in enumerate(words)
        if not word.startswith("-") and (index == 0 or words[index - 1] not in _TAKES_A_VALUE)
    ]


def _get(game: Game, args: argparse.Namespace) -> GameReply:
    """print a setting's effective value"""
    setting = settings.read_setting(_view(game, args), args.key, args.ini)
    if setting.note:
        warn(setting.note)
    return GameReply(Reply(setting.value, setting._asdict()))


def _set(game: Game, args: argparse.Namespace) -> GameReply:
    """check a value and write it"""
    values, options = {args.key: args.value}, _options(args)
    if args.ini == INI:
        return _change(game, args, replace(options, settings=values))
    return _change(game, args, replace(options, optiscaler=values))


def _unset(game: Game, args: argparse.Namespace) -> GameReply:
    """remove a key, so that its default applies"""
    return _set(game, args)


def _list(game: Game, args: argparse.Namespace) -> GameReply:
    """show every setting, and where its value comes from"""
    have = _view(game, args)
    found = settings.read_settings(have, args.ini)
    options = {option.name: option for option in options_for(have.dialect, have.tag) if args.ini == INI}
    plain = table([(setting.key, setting.value, setting.source) for setting in found]).splitlines()
    lines, rows = [], []
    for setting, line in zip(found, plain, strict=False):
        lines.append(line)
        rows.append(setting._asdict())
        if option := options.get(setting.key):
            rows[-1] |= {"default": option.default, "accepts": option.accepts, "help": option.help}
            if args.verbose:
                lines += [
                    f"    {option.help}",
                    f"    Takes {option.accepts}; the default is {option.default}.",
                ]
    for text in dict.fromkeys(setting.note for setting in found if setting.note):
        warn(text)
    return GameReply(
        Reply("\n".join(lines), {"file": have.ini_path(args.ini), "settings": rows}), lead=HEADING
    )


def _validate(game: Game, args: argparse.Namespace) -> GameReply:
    """explain what the game would skip or misread"""
    have = _view(game, args)
    settings.existing(have, args.ini)
    path, found = have.ini_path(args.ini), issues(have, args.ini)
    lines = [f"{issue.place(path.name)}: {issue.severity}: {issue.message} {issue.remedy}" for issue in found]
    data = {"file": path, "issues": [issue._asdict() for issue in found]}
    ok = all(issue.severity != "problem" for issue in found)
    return GameReply(Reply("\n".join(lines) or f"{path} is valid.", data, ok))


def _copy(game: Game, args: argparse.Namespace) -> GameReply:
    """give other games this game's settings"""
    source, others = _view(game, args), [_locate(other) for other in args.others]
    for key in args.key:  # a mistyped key is refused once, not for each game
        settings.read_setting(source, key, args.ini)

    def copy(other: Game) -> GameReply:
        request = settings.copying(_view(game, args), _view(other, args), args.key, args.ini, _options(args))
        return _change(other, args, request)

    return GameReply(games_reply(library.on_each(others, copy)))


def _change(game: Game, args: argparse.Namespace, options: Options) -> GameReply:
    subject = f"{game.name}: " if options.skip_unfit else ""
    with show_progress() if options.frame_way else nullcontext(silent) as progress:  # all else is instant
        result = perform(CONFIGURE, game, options, at_terminal(args.yes, [], progress))
    for text in (*result.warnings, *result.advice):
        warn(subject + as_runnable(text, game.folder))
    text = describe(result.values) or "The settings are the same"
    data = {
        "file": _view(game, args).ini_path(args.ini),
        "changed": bool(result.changed),
        "values": result.values,
        "warnings": result.warnings,
    }
    return GameReply(
        Reply(text if result.changed else f"{text} (no change)", data), change_verdict(result.changed)
    )


def _options(args: argparse.Namespace) -> Options:
    return Options(
        backup_root=args.backup_root,
        allow_anti_cheat=args.allow_anti_cheat,
        all=args.all,
        skip_unfit=args.all,
    )


def _view(game: Game, args: argparse.Namespace) -> Installation:
    return Installation(game, backup_root=args.backup_root)


def _locate(query: str) -> Game:
    return locate(None if query == _HERE else query, choose=at_terminal(False, []).choose)


_ACTIONS: dict[str, Callable[[Game, argparse.Namespace], GameReply]] = {
    "get": _get,
    "set": _set,
    "unset": _unset,
    "list": _list,
    "validate": _validate,
    "copy": _copy,
}
