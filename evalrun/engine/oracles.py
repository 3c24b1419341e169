"""A run's oracles: each is built and set up once, and asked within the limits on time and concurrency."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from msgspec.structs import replace

from evalrun.base.errors import TrialError, Unavailable, UsageError, describe
from evalrun.base.jsonio import digest
from evalrun.contracts.oracle import ModelOracle, Oracle, OracleContext
from evalrun.engine.options import RunOptions
from evalrun.records.suite import Case
from evalrun.records.trial import Check, Output
from evalrun.runtime.log import TrialLog
from evalrun.runtime.watchdog import Overrun, Watchdog

ASSUMED = "assumed"
"""The fingerprint of a pass that no judge gave."""

# A set-up may have a model to download.
_CHECK_LIMITS_A_SETUP = 10
_LONGEST_TEARDOWN_S = 30.0
_BATCH_WAIT_S = 0.05
_LONGEST_BRIEF_ANSWER = 20_000


class Oracles:
    def __init__(self, options: RunOptions, warn: Callable[[str], None]) -> None:
        self.options = options
        self.warn = warn
        self.watchdog = Watchdog()
        self.turns = asyncio.Semaphore(options.judge_concurrency)
        """Taken by each judge's call, and by each check of the user's own."""
        self.offline_turn = asyncio.Lock()
        """A model in this process serves one output at a time, and the wait for it is no part of a check's limit."""
        self.share_plugins_loop = False
        """A user's `Target` or `Driver` runs on the engine's loop, and an async check may share a client with it."""
        self._built: dict[tuple[type, str], SharedOracle] = {}

    def get(self, kind: type[Oracle], context: OracleContext) -> "SharedOracle":
        """Raises UsageError."""
        key = kind, digest(context.name, context.config, context.options, [spec.name for spec in context.metrics])
        if key not in self._built:
            self._built[key] = SharedOracle(kind, context, self)
        return self._built[key]

    async def close(self) -> None:
        try:
            for oracle in reversed(self._built.values()):
                await oracle.tear_down()
        finally:
            self.watchdog.close()


class _Waiting(NamedTuple):
    case: Case
    output: Output
    judgement: asyncio.Future[object]


class SharedOracle:
    def __init__(self, kind: type[Oracle], context: OracleContext, run: Oracles) -> None:
        self.name = context.name
        self._takes_batches = _takes_batches(kind)
        if not self._takes_batches and not _defines(kind, "check"):
            raise UsageError(f"the oracle {self.name} has no method check(self, case, output). Write one.")
        try:
            self.oracle = kind(context)
        except Exception as error:
            raise UsageError(f"the oracle {self.name} cannot be set up: {error}") from error
        self.judge = self.oracle if isinstance(self.oracle, ModelOracle) else None
        self.batch_size = max(1, self.oracle.batch_size) if self._takes_batches else 1
        self.is_inline = not self._takes_batches and _is_inline(self.oracle.check)
        """Its check is evalrun's own, which is brief, so it runs on the engine's loop."""
        self.is_stateless = is_built_in(kind.__init__) and is_built_in(kind.setup)
        """It keeps nothing of a user's, so a copy in another process does as well."""
        self._run = run
        self._limit_s = run.options.check_timeout_ms / 1000
        self._is_set_up = False
        self._setup_fault: str | None = None
        self._batch: list[_Waiting] = []
        self._batch_tasks: set[asyncio.Task[None]] = set()

    def needs_model(self, case: Case) -> bool:
        return self.judge is not None and self.judge.may_judge(case)

    async def set_up(self) -> None:
        """Does nothing the second time. Raises UsageError; any other fault spoils this oracle's checks alone."""
        if self._is_set_up or self._setup_fault or not self._may_use_model():
            return
        limit_s = self._limit_s * _CHECK_LIMITS_A_SETUP
        try:
            if self._has_hook("setup"):
                await self._call(self.oracle.setup, (), limit_s)
            self._is_set_up = True
        except Overrun:
            self._setup_fault = f"its set-up did not end within {limit_s:g} s. Raise --check-timeout."
        except (UsageError, Unavailable) as error:
            raise UsageError(f"the oracle {self.name}: {error}") from None
        except (Exception, SystemExit) as error:
            self._setup_fault = f"its set-up failed: {describe(error)}"

    async def tear_down(self) -> None:
        for task in self._batch_tasks:
            task.cancel()
        if self._is_set_up and self._has_hook("teardown"):
            try:
                await self._call(self.oracle.teardown, (), _LONGEST_TEARDOWN_S)
            except (Exception, SystemExit, Overrun) as error:
                self._run.warn(f"the oracle {self.name}: teardown failed: {describe(error)}")

    async def ask(self, case: Case, output: Output, log: TrialLog, earlier: Sequence[Check]) -> object:
        """What the oracle returned. An `earlier` verdict stands in for a model's on the same prompt."""
        if self._setup_fault:
            raise TrialError(self._setup_fault)
        try:
            if self._takes_batches:
                return await self._join_batch(case, output)
            if self.is_inline and not self.needs_model(case):
                if _has_long_answer(output):
                    return await self._run.watchdog.run_apart(self.oracle.check, (case, output), self._limit_s)
                return await self._run.watchdog.run_here(self.oracle.check(case, output), self._limit_s)  # type: ignore[arg-type]
            async with self._run.offline_turn if self.judge and self.judge.offline else self._run.turns:
                if self.judge and (verdict := await self._verdict(self.judge, case, output, log, earlier)):
                    return verdict
                return await self._call(self.oracle.check, (case, output), self._limit_s)
        except Overrun:
            raise TrialError(f"{self.name} gave no result within the --check-timeout of {self._limit_s:g} s") from None

    async def _verdict(
        self, judge: ModelOracle, case: Case, output: Output, log: TrialLog, earlier: Sequence[Check]
    ) -> Any:
        """None when this output needs no model."""
        try:
            async with _time_limit(self._limit_s) as log.timer:
                asking = self._reuse_or_ask(judge, case, output, log, earlier)
                return await self._run.watchdog.run_here(asking, self._limit_s)
        finally:
            log.uncached.clear()

    async def _reuse_or_ask(
        self, judge: ModelOracle, case: Case, output: Output, log: TrialLog, earlier: Sequence[Check]
    ) -> Check | None:
        fingerprint = judge.fingerprint(case, output)
        if fingerprint is None:
            return None
        verdicts = [stored for stored in earlier if stored.oracle == self.name and stored.judge_fingerprint]
        for stored in verdicts:
            if check := judge.reuse(stored, case, output, may_call=self._may_use_model()):
                return replace(check, advisory=False)
        if self._run.options.judges == "assume":
            values = verdicts[0].values if verdicts else None
            return Check(passed=True, values=values, judge_fingerprint=ASSUMED)
        if not self._may_use_model():
            raise TrialError(
                f"{self.name} has no verdict for today's rubric, prompt and model, and rescore makes no call. "
                "Use --resume."
            )
        check = await judge.judge(case, output, log)
        await log.cache_replies()
        return replace(check, judge_fingerprint=fingerprint)

    async def _join_batch(self, case: Case, output: Output) -> object:
        waiting = _Waiting(case, output, asyncio.get_running_loop().create_future())
        self._batch.append(waiting)
        batch = self._batch
        if len(batch) == 1:
            # A batch that does not fill up goes as it is.
            asyncio.get_running_loop().call_later(_BATCH_WAIT_S, self._send, batch)
        if len(batch) == self.batch_size:
            self._send(batch)
        return await waiting.judgement

    def _send(self, batch: list[_Waiting]) -> None:
        if batch is self._batch:
            self._batch = []
            self._batch_tasks.add(task := asyncio.create_task(self._check_batch(batch)))
            task.add_done_callback(self._batch_tasks.discard)

    async def _check_batch(self, batch: list[_Waiting]) -> None:
        cases, outputs = [one.case for one in batch], [one.output for one in batch]
        try:
            async with self._run.turns:
                judgements = list(await self._call(self.oracle.check_batch, (cases, outputs), self._limit_s))
            if len(judgements) != len(batch):
                raise TrialError(f"check_batch gave {len(judgements)} judgements for {len(batch)} outputs")
        except (Exception, Overrun) as error:
            if len(batch) > 1:
                # One output may be at fault, and must not spoil the others.
                await asyncio.gather(*(self._check_batch([one]) for one in batch))
            elif not batch[0].judgement.done():
                batch[0].judgement.set_exception(error)
            return
        for one, judgement in zip(batch, judgements, strict=True):
            if not one.judgement.done():
                one.judgement.set_result(judgement)

    async def _call(self, method: Callable[..., Any], arguments: tuple[Any, ...], limit_s: float) -> Any:
        if _is_inline(method):
            return await self._run.watchdog.run_here(method(*arguments), limit_s)
        if not (self._run.share_plugins_loop and inspect.iscoroutinefunction(method)):
            return await self._run.watchdog.run_apart(method, arguments, limit_s)
        async with _time_limit(limit_s):
            return await self._run.watchdog.run_here(method(*arguments), limit_s)

    def _may_use_model(self) -> bool:
        judges = self._run.options.judges
        return self.judge is None or judges == "ask" or (judges == "offline" and self.judge.offline)

    def _has_hook(self, name: str) -> bool:
        """A method of that name which needs arguments is the oracle's own affair."""
        if not _defines(type(self.oracle), name):
            return False
        try:
            inspect.signature(getattr(self.oracle, name)).bind()
        except TypeError:
            return False
        return True


@asynccontextmanager
async def _time_limit(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """Raises Overrun when the time is up. A TimeoutError of the oracle's own stays what it is."""
    try:
        async with asyncio.timeout(seconds) as timer:
            yield timer
    except TimeoutError:
        if timer.expired():
            raise Overrun from None
        raise


def _takes_batches(kind: type[Oracle]) -> bool:
    """Beside `check`, a `check_batch` of anything but cases and outputs is the oracle's own affair."""
    if not _defines(kind, "check_batch"):
        return False
    return not _defines(kind, "check") or list(inspect.signature(kind.check_batch).parameters)[1:2] == ["cases"]


def _has_long_answer(output: Output) -> bool:
    """On the engine's loop, its checks could take long enough to time out the calls in flight."""
    answer = output.get("answer")
    return isinstance(answer, str) and len(answer) > _LONGEST_BRIEF_ANSWER


def _defines(kind: type[Oracle], method: str) -> bool:
    return getattr(kind, method) is not getattr(Oracle, method)


def is_built_in(code: object) -> bool:
    return str(getattr(code, "__module__", "")).startswith("evalrun.")


def _is_inline(method: Callable[..., Any]) -> bool:
    return is_built_in(method) and inspect.iscoroutinefunction(method)
