"""The commands as click knows them: help, completion, and every verb but a plain run."""

import warnings
from importlib import import_module

import click

from mlsubmit import __version__
from mlsubmit.cli.usage import write_job_options
from mlsubmit.errors import MlsubmitWarning, UsageError, did_you_mean
from mlsubmit.host.streams import say

# Each verb's module, and the line that `mlsubmit --help` shows without importing it.
VERBS = {
    "run": ("launching", "Run a script. This is the default command."),
    "check": ("launching", "Compile a script, and show its sizes. Runs nothing."),
    "fit": ("models", "Train a model on a table as it is."),
    "predict": ("models", "Apply a model to a table."),
    "evaluate": ("models", "Measure a model on a table."),
    "inspect": ("models", "Show what matters in a model."),
    "export": ("models", "Write a model as ONNX."),
    "doctor": ("lookups", "Show what was found, where, and what to fix."),
    "params": ("lookups", "List a script's $parameters and their defaults."),
    "scripts": ("lookups", "List the scripts that can be run by name."),
    "peek": ("lookups", "Show how a table will be read."),
    "config": ("launching", "Show each option's value and where it came from."),
    "list": ("records", "List jobs, newest first."),
    "status": ("records", "Show what became of a job."),
    "logs": ("records", "Print a job's output and log."),
    "diff": ("records", "Show what differs between two jobs."),
    "wait": ("records", "Wait for a job, and exit with its code."),
    "kill": ("records", "End a job."),
    "rerun": ("launching", "Run a recorded job again."),
    "clean": ("records", "Remove old jobs."),
    "warm": ("lookups", "List or stop warm JVMs."),
    "gpus": ("lookups", "List GPUs and who holds them."),
    "tune": ("analysis", "Search for good hyper-parameters."),
    "advise": ("analysis", "Say why a job was slow, and what to change."),
}


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(VERBS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in VERBS:
            if ctx.resilient_parsing:
                return None
            hint = did_you_mean(cmd_name, VERBS) or "see `mlsubmit --help`"
            raise UsageError(f"no command {cmd_name}", hint)
        module = import_module(f"mlsubmit.cli.{VERBS[cmd_name][0]}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in VERBS.items()])
        write_job_options(formatter, "Options of run")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing and args and args[0].startswith("-"):
            args = ["run", *args]
        return super().parse_args(ctx, args)

    def shell_complete(
        self, ctx: click.Context, incomplete: str
    ) -> list["click.shell_completion.CompletionItem"]:
        default = self.get_command(ctx, "run") if incomplete.startswith("-") else None
        if default:
            return default.shell_complete(ctx, incomplete)
        return super().shell_complete(ctx, incomplete)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mlsubmit", message="%(prog)s %(version)s")
def group() -> None:
    """Run Apache SystemDS scripts on Spark, and report what really happened.

    \b
    mlsubmit -f demo
    mlsubmit -f train.dml --master yarn -nvargs k=3 --in X=features.csv
    """


def invoke(words: list[str]) -> int:
    said: set[str] = set()

    def warn_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            say(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", MlsubmitWarning)
            warnings.showwarning = warn_once
            code = group.main(words, prog_name="mlsubmit", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return 2
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "mlsubmit"
        raise UsageError(error.format_message(), f"see `{command} --help`") from None
    except click.Abort:
        return 130
    return code if isinstance(code, int) else 0


def show_help(verb: str) -> int:
    return invoke([verb, "--help"])
