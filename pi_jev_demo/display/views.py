"""Answers, decisions and runs as cards, and showing those in a notebook."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any

from ..errors import InputError
from ..jev.answers import (
    SIMULATED_MODEL,
    Answer,
    Answers,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    is_stated,
)
from ..pi.hooks import BY_KIND
from ..pi.review import Call
from ..pi.run import Compacted, Run
from ..policies.decision import Decision
from ..transcript import text_of
from .card import (
    OUTCOMES,
    PALETTE,
    Badge,
    Bar,
    Block,
    Card,
    Fold,
    Label,
    Line,
    Mono,
    Muted,
    Output,
    Step,
    Table,
    cell_text,
    escape,
    label_for,
)
from .plots import add_chinese_font

# A picture is a summary. The whole is on the object, and a note says how much was left out.
MOST_OPTIONS = 4
MOST_ANSWERS = 9
MOST_LINES = 6
MOST_CHARACTERS = 500


@singledispatch
def view(shown: object) -> Card:
    """The card for an answer, a decision, a run or a compaction."""
    raise InputError(f"There is no picture for a {type(shown).__name__}. Try display.table().")


@view.register
def _card(card: Card) -> Card:
    return card


@view.register
def _answer(answer: NoulAnswer | ChoiceAnswer | ScoreAnswer) -> Card:
    return Card(type(answer).__name__, _answer_blocks(answer), answer.judge)


@view.register
def _answers(answers: Answers) -> Card:
    steps: list[Block] = [Step("state", "grey", [Line(Mono(short(answers.state, 130)))])]
    for name, answer in answers.answers.items():
        question = Line(short(answers.questions[name].instructions or "", 240))
        steps.append(Step(name, "purple", [question, *_answer_blocks(answer)]))
    if answers.judge != "simulated" and answers.usage.input_tokens:
        steps.append(Step("usage", "grey", [Line(Muted(f"{answers.usage}, {answers.ms:,.0f} ms"))]))
    source = answers.model + (f", {answers.recorded_on}" if answers.recorded_on else "")
    return Card(f"Answers from {source}", steps, answers.judge)


@view.register
def _decision(decision: Decision) -> Card:
    steps = [Step("about", "grey", [Line(Mono(decision.subject))]), *_decision_steps(decision)]
    return Card("Decision", steps, decision.judge or "no judge asked")


@view.register
def _run(run: Run) -> Card:
    steps = [Step("user", "grey", [Line(clip(run.prompt))])]
    steps += _decision_steps(*(d for d in run.decisions if d.moment == "prompt"))
    steps += _conversation(run)
    steps += _decision_steps(*(d for d in run.decisions if d.moment == "run"))
    steps += _other_notices(run.notices, run.decisions)
    if run.aborted:
        steps.append(Step("pi", "red", [Line(Badge("aborted", "red"))]))
    return Card("Run", steps, run.labels)


@view.register
def _compacted(compacted: Compacted) -> Card:
    before, after = compacted.tokens_before, compacted.tokens_after
    sizes = {"before": before} if after is None else {"before": before, "after": after}
    scale = max(*sizes.values(), 1)
    meters = [Bar(when, n / scale, "blue", note=f"{n:,} tokens") for when, n in sizes.items()]
    author = "the compact hook" if compacted.by == "hook" else "Pi"
    summary = Fold(
        f"Written by {author}, {len(compacted.summary):,} characters",
        [Output(clip(compacted.summary, lines=60, characters=4000))],
    )
    decisions = [compacted.decision] if compacted.decision else []
    steps = [
        *_decision_steps(*decisions),
        Step("context", "blue", meters),
        Step("summary", "blue", [summary]),
        *_other_notices(compacted.notices, decisions),
    ]
    return Card("Compaction", steps, compacted.labels)


def table(
    rows: Iterable[Mapping[str, object] | Sequence[object]],
    columns: Sequence[str] | None = None,
    label: Label = None,
    title: str = "",
) -> Card:
    """Rows of dicts, or of sequences under `columns`. An answer in a cell brings its label."""
    rows = list(rows)
    if columns is None:
        columns = list({key: None for row in rows if isinstance(row, Mapping) for key in row})
    cells = [[row.get(c) for c in columns] if isinstance(row, Mapping) else row for row in rows]
    for number, row in enumerate(cells, 1):
        if len(row) != len(columns):
            raise InputError(
                f"Row {number} has {len(row)} cells for {len(columns)} columns. "
                "Name each one in columns=[...], or give the rows as dicts."
            )
    label = label or _judges(cell for row in cells for cell in row)
    return Card(title, [Table(columns, [[_cell(c) for c in row] for row in cells])], label)


def bars(
    values: Mapping[str, float | NoulAnswer],
    marks: Sequence[float] = (),
    label: Label = None,
    title: str = "",
) -> Card:
    """Probabilities by name, with a tick at each threshold in `marks`."""
    label = label or _judges(values.values())
    nouls = {name: v.noul if isinstance(v, NoulAnswer) else v for name, v in values.items()}
    rows = [[name, Bar("", noul, marks=marks)] for name, noul in nouls.items()]
    return Card(title, [Table([], rows)], label)


def _judges(values: Iterable[object]) -> Label:
    return label_for(v.judge for v in values if isinstance(v, Answer | Decision))


def _cell(value: object) -> object:
    match value:
        case NoulAnswer():
            return Bar("", value.noul)
        case ChoiceAnswer():
            return Badge(value.choice, "purple")
        case ScoreAnswer():
            return value.score
        case Decision():
            return Badge(value.outcome)
        case str() if value in OUTCOMES:
            return Badge(value)
    return value


def _answer_blocks(answer: Answer, name: str = "") -> list[Block]:
    if isinstance(answer, NoulAnswer):
        return [Bar(name or "P(yes)", answer.noul)]
    confidence = Muted(f"confidence {answer.confidence:.2f}")
    if isinstance(answer, ScoreAnswer):
        levels = [
            Bar(f"{level}: {_gist(answer.legend.get(level, ''))}", p)
            for level, p in sorted(answer.probabilities.items())
        ]
        return [*levels, Line(name or "score", Badge(f"{answer.score:.2f}", "purple"), confidence)]
    ranked = sorted(answer.probabilities.items(), key=lambda option: -option[1])
    options = [
        Bar(option, p, "purple" if option == answer.choice else "grey")
        for option, p in ranked[:MOST_OPTIONS]
    ]
    if len(ranked) > MOST_OPTIONS:
        confidence = Muted(f"{confidence.text}, top {MOST_OPTIONS} of {len(ranked)} options")
    return [*options, Line(name or "choice", Badge(answer.choice, "purple"), confidence)]


def _gist(level: object) -> str:
    """A score's level without the explanation that follows its colon."""
    return short(level.partition(": ")[0] if isinstance(level, str) else level, 90)


def _decision_steps(*decisions: Decision) -> Iterator[Step]:
    """What the judge said, what plain code made of it, and what the user was told."""
    for decision in decisions:
        answers = [item for asked in decision.asked for item in asked.answers.items()]
        shown = answers if len(answers) <= MOST_ANSWERS else answers[:3]
        judged = [block for name, answer in shown for block in _answer_blocks(answer, name)]
        if len(shown) < len(answers):
            judged.append(Line(Muted(f"and {len(answers) - len(shown)} more answers")))
        if judged:
            yield Step("jev" if all(map(_is_jevs, decision.asked)) else "judge", "purple", judged)
        repeated = decision.notice and (decision.failure or decision.reason in decision.notice)
        reason = "" if repeated else decision.reason
        yield Step(decision.kind, "teal", [Line(Badge(decision.outcome), Muted(reason))])
        if decision.notice:
            yield _notice(decision.notice)


def _is_jevs(answers: Answers) -> bool:
    """From Jev or from its simulation. Another model's figures must not pass as Jev's."""
    family = answers.model.rpartition("/")[2].partition("-")[0]
    return answers.model == SIMULATED_MODEL or (family == "jev" and not is_stated(answers.judge))


def _conversation(run: Run) -> Iterator[Step]:
    """All that followed the prompt: steering, the model's words, and its tool calls."""
    calls = {call.id: call for call in run.calls}
    routed = any(decision.kind == "route" for decision in run.decisions)
    checks = (d for d in run.decisions if d.moment == "reply")
    prompted = False
    for event in run.events:
        match event:
            case {"type": "entry_appended", "entry": {"type": "custom_message"} as sent}:
                yield Step("sent back", "amber", [Line(clip(text_of(sent)))])
            case {"type": "entry_appended", "entry": {"data": {"kind": str(kind)}}}:
                if kind in BY_KIND and BY_KIND[kind].decision.moment == "reply":
                    yield from _decision_steps(next(checks))
        if event["type"] != "message_end":
            continue
        message = event["message"]
        words = clip(text_of(message))
        if message["role"] == "user":
            if prompted:
                yield Step("user", "grey", [Line(words)])
            prompted = True
        elif message["role"] == "assistant":
            if words:
                author = Badge(f"{message['provider']}/{message['model']}", "blue")
                yield Step("model", "blue", [Line(author, words) if routed else Line(words)])
            if message.get("stopReason") == "error":
                error = clip(message.get("errorMessage", ""))
                yield Step("model", "red", [Line(Badge("error"), error)])
            for block in message["content"]:
                if block["type"] == "toolCall" and block["id"] in calls:
                    yield from _call_steps(calls[block["id"]])


def _call_steps(call: Call) -> Iterator[Step]:
    argument = call.input.get("command") or call.input.get("path") or call.input
    yield Step(call.tool, "blue", [Line(Mono(short(argument, 300)))])
    yield from _decision_steps(*filter(None, [call.decision, call.screening]))
    output = Output(clip(call.output)) if call.output.strip() else Line(Muted("no output"))
    if call.decision and not call.ran:  # the reason is already on the line above
        yield Step("not run", "red", [Fold("The model was told why.", [output])])
    elif not call.ran:
        yield Step("not run", "red", [output])
    elif call.is_error:
        yield Step("failed", "amber", [output])
    else:
        yield Step("ran", "green", [output])


def _notice(notice: str) -> Step:
    return Step("notice", "amber", [Line(clip(notice))])


def _other_notices(notices: Iterable[str], decisions: Iterable[Decision]) -> list[Step]:
    shown = {decision.notice for decision in decisions}
    return [_notice(notice) for notice in notices if notice not in shown]


def short(content: object, characters: int) -> str:
    """Text or JSON, clipped."""
    if not isinstance(content, str):
        content = json.dumps(content, ensure_ascii=False, default=str)
    return clip(content, characters=characters)


def clip(text: str, lines: int = MOST_LINES, characters: int = MOST_CHARACTERS) -> str:
    """The start of `text`, with a count of what is left out."""
    text = text.strip("\r\n")
    kept = "\n".join(text[:characters].split("\n")[:lines])
    return text if kept == text else f"{kept} … ({len(text) - len(kept):,} more characters)"


MOST_FRAMES = 101

_SHOW_FRAME = (
    "[...this.parentNode.nextSibling.children].forEach((frame,i)=>frame.hidden=i!=this.value)"
)


def show(*values: object, **options: Any) -> None:
    """Show each value now, as IPython's `display` does. Outside a notebook, print it."""
    if draw_in_notebook():
        sys.modules["IPython"].display.display(*values, **options)
        return
    for value in values:
        print(value if view.dispatch(type(value)) is view.dispatch(object) else view(value))


def draw_in_notebook() -> bool:
    """Have a running IPython show as a card whatever has a view, and Chinese in any plot."""
    if not (shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython()):
        return False
    for kind in view.registry.keys() - {object, Card}:
        shell.display_formatter.mimebundle_formatter.for_type(kind, _both_forms)
    shell.events.register("pre_run_cell", _chinese_in_plots)
    return True


def _both_forms(shown: object) -> dict[str, str]:
    card = view(shown)
    return {"text/html": card._repr_html_(), "text/plain": repr(card)}


def _chinese_in_plots(cell: Any) -> None:
    """This waits for a cell that plots, because matplotlib is slow to load."""
    if "matplotlib" in cell.raw_cell or "matplotlib.pyplot" in sys.modules:
        add_chinese_font()


@dataclass(frozen=True, repr=False)
class Slider:
    """Every frame is drawn beforehand, so it slides with no kernel, on the static site too.

    Where scripts do not run, the starting frame stays as a static picture.
    """

    name: str
    frames: dict[float, Card]
    start: float

    def __repr__(self) -> str:
        return repr(self.frames[self.start])

    def _repr_html_(self) -> str:
        # Without the second line, Back restores the thumb and not the frame, and JupyterLab takes
        # the arrow keys for itself.
        control = (
            f'<input type="range" min="0" max="{len(self.frames) - 1}" '
            'autocomplete="off" data-lm-suppress-shortcuts="true" '
            f'value="{list(self.frames).index(self.start)}" title="{escape(self.name)}" '
            f'style="width:300px;max-width:95%;accent-color:{PALETTE["teal"]}" '
            f'oninput="{escape(_SHOW_FRAME)}">'
        )
        # JupyterLab's sanitiser drops a bare `hidden`.
        frames = "".join(
            f"<div{'' if value == self.start else ' hidden=hidden'}>{card._repr_html_()}</div>"
            for value, card in self.frames.items()
        )
        return f"<div><div>{control}</div><div>{frames}</div></div>"


def slider(
    draw: Callable[[float], object], values: Iterable[float], start: float, name: str = "threshold"
) -> Slider:
    """A slider over `values`, showing the card that `draw` returns for each."""
    stops = sorted({round(value, 6) for value in [*values, start]})
    if len(stops) > MOST_FRAMES:
        raise InputError(f"A slider holds {MOST_FRAMES} values at most, not {len(stops)}.")

    def frame(value: float) -> Card:
        card, setting = view(draw(value)), f"{name} = {cell_text(value)}"
        return replace(card, title=f"{setting} · {card.title}" if card.title else setting)

    return Slider(name, {value: frame(value) for value in stops}, round(start, 6))
