"""Hide the project's secrets in a tool's result, and keep the mask out of the project's files."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...files import Json
from ..redaction import replace_spans
from .call import READ_TOOLS, SHELL_TOOLS, GateDecision, ToolCall
from .conditions import CREDENTIALS
from .rules import as_bash, local_rules
from .settings import DEFAULTS, GateSettings

MASK = "[pi-jev:masked]"
EXPLANATION = (
    f"\n[{MASK} stands for a secret. The file still has the real value: to change the file, "
    "edit around that value.]"
)
_CUT = "... [truncated]"  # how Pi's grep ends a long line, perhaps in the middle of a secret
_PIECE_BYTES = 1_000_000


def mask_result(call: ToolCall, result: Json, settings: GateSettings = DEFAULTS) -> Json | None:
    """A tool's result with each secret replaced by `MASK`, or None if it needs no change.

    `result` has Pi's `content`, `details` and `structuredContent`. The file in which Pi keeps a
    long output is masked too. A call that was approved as a read of credentials is left alone.
    """

    texts: list[str] = []
    _map_texts(result, texts.append)
    mask = _Mask(as_bash(call, settings))
    mask.learn("\n".join(dict.fromkeys(texts)))
    masked: Json = _map_texts(result, mask.apply)
    details = result.get("details")
    whole = details.get("fullOutputPath") if isinstance(details, dict) else None
    if (masked == result and not whole) or CREDENTIALS in local_rules(call, settings).own_flags:
        return None
    if whole and call.tool in SHELL_TOOLS:
        mask.apply_to_file(Path(whole))
    if masked.get("content") != result.get("content"):
        masked["content"].append({"type": "text", "text": EXPLANATION})
    return None if masked == result else masked


def write_back(call: ToolCall, settings: GateSettings = DEFAULTS) -> GateDecision | None:
    """The refusal of a call that could write `MASK` in the place of a real value, or None."""
    if call.tool in READ_TOOLS or MASK not in json.dumps(call.input, default=str):
        return None
    if local_rules(call, settings).layer == "read-only":
        return None
    reason = (
        f"{MASK} only stands for a secret, and must not be written in its place. "
        "An edit that leaves the value out of both its old and its new text is fine"
    )
    return GateDecision(action="block", layer="never", subject=call.subject, reason=reason)


@dataclass
class _Mask:
    """The secrets to hide in the result of one call."""

    call: ToolCall
    sought: set[tuple[str, str, str]] = field(default_factory=set)
    """Each value, between the texts that must stand before and after it."""

    def learn(self, output: str) -> None:
        from .exposure import secrets_behind

        is_cut = _CUT in output
        for secret in secrets_behind(self.call, output):
            before, value = "" if secret.is_distinctive else secret.before, secret.value
            self.sought.add((before, value, ""))
            if is_cut:
                self.sought.update((before, value[:n], _CUT) for n in range(4, len(value)))

    def apply(self, text: str) -> str:
        return replace_spans(text, self._spans(text), MASK)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for before, value, after in self.sought:
            at = -1
            while (at := text.find(before + value + after, at + 1)) >= 0:
                yield at + len(before), at + len(before + value)

    def apply_to_file(self, path: Path) -> None:
        """Piece by piece, since it may be of any size."""
        import shutil  # Pi's start would wait for these.
        import tempfile

        with path.open("r+b") as file, tempfile.TemporaryFile() as masked:
            while lines := file.readlines(_PIECE_BYTES):
                text = b"".join(lines).decode(errors="surrogateescape")
                self.learn(text)
                masked.write(self.apply(text).encode(errors="surrogateescape"))
            file.seek(0)
            masked.seek(0)
            shutil.copyfileobj(masked, file)
            file.truncate()


def _map_texts(value: Any, change: Callable[[str], object]) -> Any:
    """A copy of some JSON with each string changed. An image's data is no text."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_map_texts(item, change) for item in value]
    if isinstance(value, dict) and value.get("type") != "image":
        kept = ("type", "fullOutputPath", "full_output_path")
        return {k: item if k in kept else _map_texts(item, change) for k, item in value.items()}
    return value
