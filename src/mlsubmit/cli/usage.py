"""Help and completion for the job options, which `flags` parses and click only describes."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

from mlsubmit.cli.flags import CONTROLS, spellings
from mlsubmit.options import kinds
from mlsubmit.options.spec import OPTIONS, Option

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_ALL = (*OPTIONS.values(), *CONTROLS.values())


def write_job_options(
    formatter: click.HelpFormatter, title: str, options: Iterable[Option] = _ALL
) -> None:
    with formatter.section(title):
        formatter.write_dl(
            [(f"{', '.join(spellings(o))} {o.metavar}".strip(), o.help) for o in options]
        )


class JobCommand(click.Command):
    """Hands its words on unparsed, as `context.meta["words"]`."""

    def __init__(self, *args: Any, own: Mapping[str, Option] = {}, **keywords: Any) -> None:
        """A command with options of its `own` lists only those in its help."""
        super().__init__(*args, **keywords)
        self._own = own

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args[:1] in (["--help"], ["-h"]):
            return super().parse_args(ctx, args[:1])
        ctx.meta["words"] = args
        return []

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        write_job_options(formatter, "Options", self._own.values() or _ALL)
        if self._own:
            formatter.write_paragraph()
            formatter.write_text(
                "It also takes the options of `mlsubmit run`, but -f, --in and --out."
            )

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        if incomplete.startswith("-"):
            options = {option.name: option for option in (*_ALL, *self._own.values())}
            flags = [(flag, each.help) for each in options.values() for flag in spellings(each)]
            return [
                CompletionItem(flag, help=text)
                for flag, text in flags
                if flag.startswith(incomplete)
            ]
        previous = (ctx.meta.get("words") or [""])[-1]
        kind = next((option.kind for option in _ALL if previous in spellings(option)), None)
        kind = kind.kind if isinstance(kind, kinds.Implied) else kind
        if isinstance(kind, kinds.Choice):
            return [CompletionItem(word) for word in kind.choices if word.startswith(incomplete)]
        return [CompletionItem(incomplete, type="file")]
