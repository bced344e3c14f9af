"""The d4r.ini for a game that has no release, written from the option table."""

import textwrap
from itertools import groupby

from d4r_runtime.config.lookup import options_for
from d4r_runtime.config.option import Option
from d4r_runtime.kinds import Dialect

_PREAMBLE = """\
; d4r's settings for one game, read when the game starts. Save this file as UTF-8.
; Each value below is the default, which `auto` also gives. Values take no quotes.
; `d4r-config set Section.Key VALUE` checks a value as it sets it; `d4r-config validate` checks your edits.
"""
_ENV_SECTION = """\
[Env]
; Environment variables for the game, as NAME = value. The keys above take precedence.
"""


def default_ini(dialect: Dialect = "shim") -> bytes:
    sections = [
        f"[{section}]\n" + "\n".join(map(_entry, options))
        for section, options in groupby(options_for(dialect), key=lambda option: option.section)
    ]
    return "\n".join([_PREAMBLE, *sections, *([_ENV_SECTION] if dialect == "shim" else [])]).encode()


def _entry(option: Option) -> str:
    text = option.help if option.type == "bool" else f"{option.help} Takes {option.accepts}."
    comment = textwrap.fill(text, 100, initial_indent="; ", subsequent_indent="; ")
    return f"{comment}\n{'; ' if option.advanced else ''}{option.key} = {option.default}\n"
