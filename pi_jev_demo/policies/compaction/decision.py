"""What a compactor returns."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from ...jev.answers import Usage, total_usage
from ...transcript import Json
from ..decision import Decision, Kind


@dataclass(frozen=True, kw_only=True)
class CompactionDecision(Decision):
    kind: ClassVar[Kind] = "compaction"

    summary: str | None = field(repr=False)
    """None leaves the summary to Pi."""
    details: Json = field(default_factory=dict, repr=False)

    @property
    def outcome(self) -> str:
        return "Pi's summary" if self.summary is None else "compacted"

    @property
    def usage(self) -> Usage:
        return total_usage(self.asked)

    def tokens_after(self, tokens_before: int) -> int | None:
        """An estimate of the whole context once the summary has replaced the span."""
        if self.summary is None or "stats" not in self.details:
            return None
        stats = self.details["stats"]
        return int(stats["tokensAfter"] + max(0, tokens_before - stats["tokensBefore"]))

    def record(self) -> dict[str, Any]:
        """Without the scores: each repeats its legend, and `details` has their values."""
        record = super().record()
        nouls = {key: a for key, a in record["answers"].items() if a["type"] != "score"}
        return {**record, "answers": nouls}
