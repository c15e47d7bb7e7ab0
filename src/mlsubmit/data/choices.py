"""The options that say how a job's tables are read and written. A dry run checks them too."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mlsubmit.errors import UsageError, did_you_mean
from mlsubmit.options.spec import JobSpec

_ITEM = re.compile(r'\s*(?:(\w+\.)?"((?:[^"]|"")*)"\s*|([^,]*))(?:,|\Z)')


class Item(NamedTuple):
    """One entry of a list of columns. In double quotes it is a name, whatever it looks like."""

    text: str
    quoted: bool = False


class Selection(NamedTuple):
    columns: tuple[Item, ...] = ()
    drop: tuple[Item, ...] = ()


class Key(NamedTuple):
    input: str
    column: Item


def items(text: str, option: str) -> tuple[Item, ...]:
    found, at = [], 0
    while (match := _ITEM.match(text, at)) and (match[2] or (match[3] or "").strip()):
        name = match[2] and (match[1] or "") + match[2].replace('""', '"')
        found.append(Item(name, True) if name else Item(match[3].strip()))
        at = match.end()
        if at == len(text) and not match[0].endswith(","):
            return tuple(found)
    hint = "give names, numbers or ranges, such as age,income or 2-5,8 or 2-"
    raise UsageError(f"{option}={text!r} is not valid", hint)


class Choices(NamedTuple):
    """`--csv`, `--columns`, `--drop`, `--sheet` and `--keep`, as they were given."""

    csv: Mapping[str, str] = {}
    columns: Mapping[str, str] = {}
    drop: Mapping[str, str] = {}
    sheet: Mapping[str, str] = {}
    keep: Mapping[str, str] = {}

    @classmethod
    def of(cls, spec: JobSpec) -> "Choices":
        return cls(*(getattr(spec, name) for name in cls._fields))

    def shared_csv(self) -> dict[str, str]:
        return {key: value for key, value in self.csv.items() if "." not in key}

    def own_csv(self, name: str) -> dict[str, str]:
        prefix = f"{name}."
        return {k.removeprefix(prefix): v for k, v in self.csv.items() if k.startswith(prefix)}

    def selection(self, name: str) -> Selection:
        columns = self.columns.get(name, self.csv.get(f"{name}.columns"))
        if name in self.columns and f"{name}.columns" in self.csv:
            message = f"--columns {name} and --csv {name}.columns are the same setting"
            raise UsageError(message, "give one of them")
        return Selection(
            () if columns is None else items(columns, f"--columns {name}"),
            items(self.drop[name], f"--drop {name}") if name in self.drop else (),
        )

    def keys(self, output: str, inputs: Collection[str]) -> list[Key]:
        """In `X.id,day,y.label`, a column with no input is of the input before it."""
        found: list[Key] = []
        for item in items(self.keep[output], f"--keep {output}"):
            name, _, column = item.text.partition(".")
            if name in inputs and column:
                found.append(Key(name, item._replace(text=column)))
            elif found:
                found.append(Key(found[-1].input, item))
            else:
                example = f"give INPUT.COLUMN, such as {output}={next(iter(inputs), 'X')}.id"
                hint = (column and did_you_mean(name, inputs)) or example
                raise UsageError(f"--keep {output}: {item.text!r} names no input", hint)
        return found

    def naming(self, name: str, inputs: Collection[str]) -> list[str]:
        """The options that name this input."""
        own = {"columns": self.columns, "drop": self.drop, "sheet": self.sheet}
        found = [f"--{flag} {name}" for flag, given in own.items() if name in given]
        found += [f"--csv {name}.{key}" for key in self.own_csv(name)]
        carried = (out for out in self.keep if any(k.input == name for k in self.keys(out, inputs)))
        return found + [f"--keep {output}" for output in carried]

    def check(self, inputs: Mapping[str, object], outputs: Mapping[str, str | None]) -> None:
        """Raises UsageError for a choice that is wrong whatever the files hold."""
        from mlsubmit.data import settings

        for key, value in self.csv.items():
            name, _, setting = key.rpartition(".")
            _require(f"--csv {key}", [name] if name else [], "input", inputs)
            settings.check(setting, value)
        for flag, given in (("columns", self.columns), ("drop", self.drop), ("sheet", self.sheet)):
            _require(f"--{flag}", given, "input", inputs)
        _require("--keep", self.keep, "output", outputs)
        for name in inputs:
            self.selection(name)
        for name in self.keep:
            self.keys(name, inputs)
            _check_carrier(name, outputs[name])


def _require(option: str, names: Collection[str], role: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            flag = "--in" if role == "input" else "--out"
            hint = did_you_mean(name, known) or f"bind it with {flag} {name}=PATH"
            raise UsageError(f"{option}: there is no {role} {name}", hint)


def _check_carrier(name: str, target: str | None) -> None:
    from mlsubmit.data import formats

    if target and (found := formats.of_target(target)) and found.numbers_only:
        message = f"--keep {name} cannot be applied: {target} can hold only numbers"
        raise UsageError(message, "use .csv, .parquet, .arrow, .jsonl or .xlsx")
