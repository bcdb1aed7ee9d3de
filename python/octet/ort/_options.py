"""ONNX Runtime's options. Those that only steer its speed, memory or log are accepted."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import NoReturn

from octet.errors import UnsupportedError
from octet.model import Cancel


class GraphOptimizationLevel(IntEnum):
    """Octet always optimizes."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    """Octet runs one node at a time."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    """Octet chooses the order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


# Entries that leave the results as they are, whatever their value.
_HARMLESS_ENTRIES = {
    "disable_synchronize_execution_providers",
    "memory.enable_memory_arena_shrinkage",
    "optimization.disable_specified_optimizers",
    "session.disable_prepacking",
    "session.disable_quant_qdq",
    "session.dynamic_block_base",
    "session.force_spinning_stop",
    "session.inter_op.allow_spinning",
    "session.intra_op.allow_spinning",
    "session.intra_op_thread_affinities",
    "session.qdqisint8allowed",
    "session.use_device_allocator_for_initializers",
    "session.use_env_allocators",
    "session.x64quantprecision",  # Octet's sums are always exact.
}
# Entries with the one value that describes what Octet does.
_FIXED_ENTRIES = {
    "optimization.enable_gelu_approximation": "0",
    "session.load_model_format": "ONNX",
}


def refuse(what: str, remedy: str = "leave it out") -> NoReturn:
    raise UnsupportedError(f"Octet cannot honour ONNX Runtime's {what}; {remedy}")


def _add_entry(entries: dict[str, str], key: str, value: str) -> None:
    if key not in _HARMLESS_ENTRIES and _FIXED_ENTRIES.get(key) != value:
        refuse(f"setting {key} = {value}")
    entries[key] = value


def _get_entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key}")
    return entries[key]


@dataclass(slots=True, kw_only=True)
class SessionOptions:
    """Of these, Octet uses `intra_op_num_threads`."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    # A session refuses these two, which ask for files.
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Refuses an entry unless it is known to leave the results as they are."""
        _add_entry(self._entries, key, value)

    def get_session_config_entry(self, key: str) -> str:
        """What was added under that key."""
        return _get_entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """Does nothing: Octet plans for the shapes of each run."""

    def add_free_dimension_override_by_denotation(self, denotation: str, value: int) -> None:
        """Does nothing: Octet plans for the shapes of each run."""

    def add_initializer(self, name: str, value: object) -> NoReturn:
        """Refused."""
        refuse("add_initializer", "store the values in the model")

    def add_external_initializers(self, names: object, values: object) -> NoReturn:
        """Refused."""
        refuse("add_external_initializers", "load the model by path, beside its external data")

    def register_custom_ops_library(self, path: str) -> NoReturn:
        """Refused."""
        refuse("register_custom_ops_library", "export the model with standard operators")


class RunOptions:
    """Of these, Octet uses `terminate`."""

    __slots__ = (
        "_cancel",
        "_entries",
        "_terminate",
        "log_severity_level",
        "log_verbosity_level",
        "logid",
        "only_execute_path_to_fetches",
    )

    def __init__(self) -> None:
        self._cancel, self._terminate = Cancel(), False
        self._entries: dict[str, str] = {}
        self.log_severity_level, self.log_verbosity_level, self.logid = -1, 0, ""
        self.only_execute_path_to_fetches = False

    @property
    def terminate(self) -> bool:
        """Set it from another thread to end the runs that were given these options."""
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = value
        if value:
            self._cancel.request()
        else:
            self._cancel.withdraw()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Refuses an entry unless it is known to leave the results as they are."""
        _add_entry(self._entries, key, value)

    def get_run_config_entry(self, key: str) -> str:
        """What was added under that key."""
        return _get_entry(self._entries, key)
