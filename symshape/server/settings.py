"""An operator may choose these settings."""

from dataclasses import dataclass, field

TOKEN_VARIABLE = "SYMSHAPE_TOKEN"


@dataclass(frozen=True)
class Settings:
    workers: int = 1
    max_query_bytes: int = 4_000_000
    max_batch_bytes: int = 64_000_000
    max_batch_lines: int = 100_000
    max_queue: int = 256  # of single queries, and as many batches
    max_timeout_ms: int = 60_000
    memory_mb: int = 1024
    patience_seconds: float = 60  # for a body to arrive, and for a client to take the next replies
    token: str | None = field(default=None, repr=False)
