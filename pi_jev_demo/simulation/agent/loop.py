"""An agent loop with Pi's hooks: ask the model, run its tool calls, and go round again."""

import json
import re
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ...files import Json
from ...pi.rpc import ABORTED
from ...pi.script import MODELS, PROVIDER
from ...policies.routing.turn import VIRTUAL_MODEL
from ...policies.skills import Skill, injection
from ...transcript import text_of
from .session import Log, aborted, bash, edit, read, write


class NoAnswer(Exception):
    """Python replied with an error, or the run was aborted."""


class Wire:
    """Writes events to standard output, and asks Python as the extension does."""

    def __init__(self, methods: dict[str, Callable[..., Any]]) -> None:
        self._methods = methods | {"notify": self.notify}
        self._waiting: dict[str, SimpleQueue[Json]] = {}
        self._lock = threading.Lock()

    def emit(self, kind: str, **fields: Any) -> None:
        with self._lock:
            sys.stdout.buffer.write(json.dumps({"type": kind, **fields}).encode() + b"\n")
            sys.stdout.buffer.flush()

    def notify(self, text: str, level: str = "warning") -> None:
        self.emit("extension_ui_request", id="", method="notify", message=text, notifyType=level)

    def ask(self, hook: str, payload: Json) -> Any:
        """What `connect` does in `extension/channel.ts`."""
        name = str(uuid.uuid4())
        replies = self._waiting[name] = SimpleQueue()
        message: Json = {"id": name, "hook": hook, "payload": payload}
        while True:
            dialog = {"method": "input", "title": "pi-jev", "placeholder": json.dumps(message)}
            self.emit("extension_ui_request", id=name, **dialog)
            reply = replies.get()
            for method, *arguments in reply.get("effects", []):
                self._methods[method](*arguments)
            if "call" not in reply:
                break
            method, *arguments = reply["call"]
            message = {"id": name, "answer": self._methods[method](*arguments)}
        del self._waiting[name]
        if "error" in reply:
            raise NoAnswer(reply["error"])
        return reply["result"]

    def deliver(self, response: Json) -> None:
        self._waiting[response["id"]].put(json.loads(response["value"]))


SYSTEM_PROMPT = "You are a coding assistant inside a simulated Pi."
LOADERS = ("user", "custom", "compactionSummary")
WHOLE_SKILL = re.compile(
    r'^<skill name="([^"]*)".*\n(?:(?!<skill name=).*\n)*?</skill>', re.MULTILINE
)
BUILT_IN: dict[str, Callable[..., str]] = {
    function.__name__: function for function in (bash, read, write, edit)
}


class Loop:
    def __init__(self, log: Log, model: str, skills: Sequence[Skill], python_tools: set[str]):
        self.log = log
        self.model = model
        self.steering: deque[str] = deque()
        self.wire = Wire({"record": self._record, "models": _models, "usage": self._usage})
        self._skills = {skill.name: skill for skill in skills}
        self._hooks: list[str] = []
        self._tools = {*BUILT_IN, *python_tools, "jev_recall"}

    def run(self, prompt: str) -> None:
        prompt = self._expand_skill(prompt)
        plan = self._before_agent_start(prompt)  # Hooks: routing and skill selection.
        self._hooks, start = plan.get("hooks", []), len(self.log.entries)
        model = self._choose_model(prompt, plan)
        system = SYSTEM_PROMPT + ("" if plan.get("hide_skills") else self._skill_list())
        self.wire.emit("agent_start")
        inbox = [_from_user(prompt)]
        if skill := plan.get("skill"):
            injected = {"customType": "pi-jev-skill", "content": skill, "display": False}
            inbox.append({"role": "custom", **injected})
        while True:
            self.wire.emit("turn_start")
            if self.steering:
                inbox.append(_from_user(self.steering.popleft()))
            while inbox:
                self._add(inbox.pop(0))
            reply = self._add(self._ask_model(model, system, self.log.context()))
            calls = [block for block in reply["content"] if block["type"] == "toolCall"]
            refusals = [self._gate(call, calls) for call in calls]  # Hook: before any runs.
            results = [self._execute(call, why) for call, why in zip(calls, refusals, strict=True)]
            self.wire.emit("turn_end", message=reply, toolResults=[*map(self._add, results)])
            if aborted.is_set() or not (calls or self.steering or self._sent_back(start)):
                break
        self.wire.emit("agent_end", willRetry=False)

    def compact(self, instructions: str | None, keep_tokens: int) -> Json:
        if self.log.entries and self.log.entries[-1]["type"] == "compaction":
            raise ValueError("Already compacted")
        preparation = self.log.prepare_compaction(keep_tokens)
        if preparation is None:
            raise ValueError("Nothing to compact (session too small)")
        self.wire.emit("compaction_start", reason="manual")
        result = self._ask_or_skip(  # Hook: compaction.
            "session_before_compact",
            preparation=preparation,
            branch=self.log.entries,
            instructions=instructions,
            context_window=MODELS[0]["contextWindow"],
        )
        from_hook = bool(result)
        if not from_hook:
            model = f"{PROVIDER}/default" if self.model == VIRTUAL_MODEL else self.model
            reply = self._ask_model(model, "Summarise.", preparation["messagesToSummarize"])
            if reply["stopReason"] == "aborted":
                raise ValueError("Compaction cancelled")
            result = {name: preparation[name] for name in ("firstKeptEntryId", "tokensBefore")}
            result["summary"] = text_of(reply)
        self.log.append("compaction", **result, fromHook=from_hook)
        result["estimatedTokensAfter"] = self.log.tokens()
        self.wire.emit("compaction_end", reason="manual", result=result, aborted=False)
        return result

    def _before_agent_start(self, prompt: str) -> Json:
        skills = [
            {
                "name": skill.name,
                "description": skill.description,
                "filePath": str(skill.path),
                "disableModelInvocation": skill.disable_model_invocation,
            }
            for skill in self._skills.values()
        ]
        words = (m.get("summary") or text_of(m) for m in self.log.context() if m["role"] in LOADERS)
        loaded = [name for text in words for name in WHOLE_SKILL.findall(text)]
        turn = self._turn(prompt, None if self.model == VIRTUAL_MODEL else self.model)
        return self._ask_or_skip("before_agent_start", **turn, skills=skills, loaded_skills=loaded)

    def _choose_model(self, prompt: str, plan: Json) -> str:
        if self.model != VIRTUAL_MODEL:
            self.model = plan.get("model") or self.model
            return self.model
        replies = [m for m in self.log.context() if m["role"] == "assistant"]
        previous = f"{PROVIDER}/{replies[-1]['model']}" if replies else None
        routed = self._ask_or_skip("virtual_model", **self._turn(prompt, previous))
        return routed.get("model") or previous or f"{PROVIDER}/default"

    def _turn(self, prompt: str, model: str | None) -> Json:
        history = {"user_messages": self.log.user_messages(), "context_tokens": self.log.tokens()}
        cache = {"idle_seconds": 0 if self.log.is_cached() else None}
        return {"prompt": prompt, "model": model, "has_images": False, **history, **cache}

    def _ask_model(self, model: str, system: str, messages: list[Json]) -> Json:
        try:
            reply = self._ask(
                "model", model=model, system=system, keep=0, add=[*map(_for_model, messages)]
            )
        except NoAnswer:
            reply = {"content": [], "stopReason": "aborted"}
        return {
            "role": "assistant",
            "provider": PROVIDER,
            "model": model.partition("/")[2],
            **reply,
        }

    def _gate(self, call: Json, batch: list[Json]) -> str | None:
        """Why the call must not run, if it must not."""
        name, given = call["name"], call["arguments"]
        self.wire.emit("tool_execution_start", toolCallId=call["id"], toolName=name, args=given)
        if name not in self._tools:
            return f"Tool {name} not found"
        try:
            others = [{"tool": c["name"], "input": c["arguments"]} for c in batch if c is not call]
            reply = self._ask("tool_call", **self._about(call), siblings=others)
        except NoAnswer as error:
            return f"Blocked: {error}"
        self._hooks = reply["hooks"]
        return None if reply.get("allow") is True else str(reply["reason"])

    def _execute(self, call: Json, refusal: str | None) -> Json:
        refusal = "Operation aborted" if aborted.is_set() else refusal
        started = time.monotonic()
        try:
            text, failed = refusal or self._use(call["name"], call["arguments"]), bool(refusal)
        except Exception as error:  # As in Pi, whatever a tool throws is its result.
            text, failed = str(error), True
        ran = {} if refusal else {"durationMs": (time.monotonic() - started) * 1000}
        text = text if refusal else self._screened(call, text, failed)
        which = {"toolCallId": call["id"], "toolName": call["name"], "isError": failed}
        result = {"content": [{"type": "text", "text": text}]}
        self.wire.emit("tool_execution_end", **which, result=result, **ran)
        return {"role": "toolResult", **which, **result, **ran}

    def _screened(self, call: Json, text: str, failed: bool) -> str:
        if not {"screen_result", "mask"} & {*self._hooks}:
            return text
        result = {"content": [{"type": "text", "text": text}]}
        about = {**self._about(call), "is_error": failed, "by_script": False}
        try:
            reply = self._ask("tool_result", **about, result=result)
        except NoAnswer:
            return "[The tool ran, but its result is withheld: it could not be screened.]"
        return (
            text_of(reply["result"] or result) if reply.get("text") is None else str(reply["text"])
        )

    def _sent_back(self, start: int) -> bool:
        if "check_done" not in self._hooks:
            return False
        reply = self._ask_or_skip("agent_end", entries=self.log.entries[start:])
        if content := reply.get("message"):
            sent = {"customType": "pi-jev-check", "content": content, "display": True}
            self.wire.emit("entry_appended", entry=self.log.append("custom_message", **sent))
        return bool(content)

    def _about(self, call: Json) -> Json:
        said = self.log.user_messages()[-12:]
        return {
            "id": call["id"],
            "tool": call["name"],
            "input": call["arguments"],
            "user_messages": said,
        }

    def _use(self, name: str, given: Json) -> str:
        if name in BUILT_IN:
            return BUILT_IN[name](**given)
        if name == "jev_recall":
            return str(self._ask("recall", input=given, branch=self.log.entries))
        return str(self._ask("tool", name=name, input=given))

    def _add(self, message: Json) -> Json:
        message["timestamp"] = int(time.time() * 1000)
        self.wire.emit("message_start", message=message)
        self.log.add_message(message)
        self.wire.emit("message_end", message=message)
        return message

    def _record(self, data: Json) -> None:
        entry = self.log.append("custom", customType="pi-jev-decision", data=data)
        self.wire.emit("entry_appended", entry=entry)

    def _usage(self, record: Json) -> None:
        self.wire.emit("entry_appended", entry=self.log.append("usage", **record))

    def _ask(self, hook: str, /, **payload: Any) -> Any:
        if aborted.is_set():
            raise NoAnswer(ABORTED)
        return self.wire.ask(hook, {"cwd": str(Path.cwd()), "session": self.log.id, **payload})

    def _ask_or_skip(self, hook: str, /, **payload: Any) -> Json:
        try:
            return self._ask(hook, **payload) or {}
        except NoAnswer as error:
            if str(error) != ABORTED:
                self.wire.notify(f"pi-jev: {error}")
            return {}

    def _skill_list(self) -> str:
        listed = (skill for skill in self._skills.values() if not skill.disable_model_invocation)
        lines = "".join(f"<name>{skill.name}</name> {skill.description}\n" for skill in listed)
        return lines and f"\n\n<available_skills>\n{lines}</available_skills>"

    def _expand_skill(self, prompt: str) -> str:
        command, _, words = prompt.partition(" ")
        skill = self._skills.get(command.removeprefix("/skill:")) if prompt[:1] == "/" else None
        return f"{injection(skill)}\n\n{words}".strip() if skill else prompt


def _from_user(text: str) -> Json:
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def _for_model(message: Json) -> Json:
    """A model knows three roles. To it, a summary or an injected skill comes from the user."""
    if message["role"] in ("user", "assistant", "toolResult"):
        return message
    return _from_user(message.get("summary") or text_of(message))


def _models() -> list[Json]:
    return [
        {
            "ref": f"{PROVIDER}/{model['id']}",
            "window": model["contextWindow"],
            "images": "image" in model["input"],
            "authenticated": True,
            "cost": model["cost"],
        }
        for model in MODELS
    ]
