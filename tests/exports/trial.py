"""One draw from start to end: its export, its command, the advice followed, and the results checked."""

import os
import shlex
import sys
import tempfile
import traceback
import warnings
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import fraudfold as ff
from exports.advice import CANNOT, Fault, Refused, advice_in, counted_frauds, follow
from exports.chance import Chance
from exports.counter_example import counter_example
from exports.export import Export
from exports.flags import draw_command
from exports.roles import wrong_roles
from exports.times import DAY
from fraudfold.cli.commands import app

ROUNDS = 10


@dataclass(frozen=True)
class Outcome:
    """`story` tells what was drawn, tried and said."""

    seed: int
    name: str
    failed: bool
    story: str


def trial(seed):
    chance = Chance(seed)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        user = _User(Export(chance, Path()), chance)
        try:
            with _nothing_on_stderr():
                name, failed = user.work(), False
        except Fault as fault:
            name, failed = fault.args[0], True
            user.story.append(f"{name}: {fault.args[1]}")
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in Rust is no Exception
            name, failed = type(error).__name__, True
            user.story.append(traceback.format_exc(limit=-6))
    return Outcome(seed, name, failed, "\n".join(user.story))


@contextmanager
def _nothing_on_stderr():
    with tempfile.TemporaryFile("w+") as heard, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        stderr = os.dup(2)
        os.dup2(heard.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)
        heard.seek(0)
        if noise := heard.read() + "\n".join(f"{w.filename}:{w.lineno} {w.message}" for w in warned):
            raise Fault("noise on stderr", noise)


class _User:
    def __init__(self, export, chance):
        self.export, self.chance, self.story, self.advised = export, chance, [str(export)], False

    def work(self):
        command, flags = draw_command(self.chance, self.export)
        self.story.append(f"> {command} {flags}")
        try:
            result, flags = self._persist(command, flags)
        except Refused as refusal:
            return f"refused: {refusal}"
        if command == "build_features":
            self._expect("rows", result.height, self.export.size)
        else:
            self._check(result.results["data"], flags)
            self._use(command, result, flags)
        return "ran after advice" if self.advised else "ran"

    def _call(self, command, flags):
        flags = self.export.labels() | flags
        if command in ("backtest", "study"):
            flags |= {"jobs": 1, "no_cache": True}
        kind = [flags.pop("kind")] if command == "study" else []
        return getattr(ff, command)(*kind, flags.pop("source", None) or self.export.source(), **flags)

    def _persist(self, command, flags):
        taken = []
        for _ in range(ROUNDS):
            try:
                result = self._call(command, flags)
                if command != "inspect" or result.results["command"]:
                    return result, flags
                repr(result)
                # Without a plan, inspect shows the data, and a backtest says why.
                self._call("backtest", flags)
                raise Fault("no command from inspect", "but the backtest ran")
            except ff.InputError as error:
                message = error.args[0]
            self.story.append(message)
            for advice in taken:
                advice.check(message)
            # What is said of a file without a time is no claim about one whose time is yet to be named.
            unnamed = "Without one," in message and flags.get("time") != self.export.answers.get("time")
            if (
                CANNOT in message
                and not unnamed
                and (found := counter_example(message, command, flags, self.export))
            ):
                raise Fault("untrue refusal", f"it runs with {found}")
            offered = list(advice_in(message, flags))
            before, flags = flags, follow(message, flags, self.export, self.chance)
            taken = [advice for advice in offered if advice.flags == flags]
            for advice in offered:
                if advice not in taken:
                    advice.check(self._reply(command, advice.flags))
            changed = (name for name in before | flags if before.get(name) != flags.get(name))
            self.story.append(f"> with { {name: flags.get(name) for name in changed} }")
            self.advised = True
        raise Fault("advice without end", f"{ROUNDS} rounds")

    def _reply(self, command, flags):
        """The refusal that these flags meet, if any. A backtest is only inspected."""
        command = "inspect" if command == "backtest" else command
        try:
            result = self._call(command, flags)
        except ff.InputError as error:
            return error.args[0]
        findings = result.results["findings"] if command == "inspect" else []
        return next((each["message"] for each in findings if each["code"] == "no_plan"), None)

    def _expect(self, what, found, true):
        if found != true:
            raise Fault(f"wrong {what}", f"{found}, not {true}")

    def _check(self, data, flags):
        export = self.export
        self._expect("rows", data["rows"], export.size)
        for role in wrong_roles(data["roles"], flags, export):
            self._expect(role, data["roles"][role], export.answers.get(role))
        if export.exact and "lookback" not in flags:
            self._expect("frauds", data["frauds"], len(counted_frauds(flags, export)))
        if export.spelling.dated and data["first"]:
            for end, true in (("first", export.times[0]), ("last", export.times[-1])):
                # A zone moves a time by less than a day.
                if abs(datetime.fromisoformat(data[end]) - true) > export.spelling.grain + DAY:
                    self._expect("times", data[end], true)

    def _use(self, command, result, flags):
        repr(result)
        if command == "inspect":
            self._run_printed(result.results["command"], flags)
        elif self.chance.odds(0.3):
            folder = result.save("run")
            self._expect("threshold when reopened", ff.open_run(folder).threshold, result.threshold)
            if command == "backtest":
                if any("Lengthen --train" in finding.remedy for finding in result.findings):
                    self.story.append("> no final model, so with train=all")
                    result, _ = self._persist(command, flags | {"train": "all"})
                    folder = result.save("run", overwrite=True)
                self._score(ff.load(folder))

    def _run_printed(self, line, flags):
        self.story.append(line)
        try:
            given = app.commands["backtest"].make_context("backtest", shlex.split(line)[2:]).params
            given = {name: value for name, value in given.items() if value is not None and value is not False}
            # FILE stands for a frame, which the user would have to save.
            if given["source"] == ("FILE",):
                del given["source"]
            if set(given.get("labels", [])) == {"FILE"}:
                del given["labels"]
            self._check(self._call("backtest", given).results["data"], flags)
        except ff.InputError as error:
            raise Fault("inspect's command failed", error.args[0]) from None

    def _score(self, model):
        """Score the newest rows, without their labels, with all before them as history."""
        export, count = self.export, self.chance.pick(1, 5, 60)
        told = [export.answers.get(role) for role in ("label", "label_time")]
        new = export.table[-count:].drop_columns([name for name in told if name in export.columns])
        rows, history = export.storage.store(new, "new"), export.storage.store(export.table[:-count], "past")
        self.story.append(f"> score the last {count}")
        keywords = export.labels() | {"encoding": export.answers.get("encoding")}
        try:
            scored = model.score(rows(), history=history(), **keywords)
        except ff.InputError as error:
            had = export.times[-count] - export.times[0]
            if "Export more of it" in error.args[0] and had < model.history_needed + export.spelling.grain:
                return
            raise Fault("scoring refused", error.args[0]) from None
        self._expect("scores", scored["score"].is_finite().sum(), count)
