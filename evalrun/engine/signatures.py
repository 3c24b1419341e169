"""The functions that pass between the engine and its executors."""

from collections.abc import Awaitable, Callable

from evalrun.contracts.registry import Registry
from evalrun.loading.settings import Settings
from evalrun.records.suite import Case, Cell
from evalrun.records.trial import Trial

RunTrial = Callable[[Cell, Case, int], Awaitable[Trial]]
RegistryFactory = Callable[[Settings], Registry]
