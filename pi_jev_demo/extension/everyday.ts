/** Everyday Pi: the hooks, commands and records, with Python as a child process. */

import { dirname, join } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { Text } from "@earendil-works/pi-tui";
import { type Ask, connect, notify, printable, type Transport } from "./channel.ts";
import { Child, readJson } from "./child.ts";
import { registerHooks } from "./hooks.ts";

const FLAG = "jev-auto-mode";
const COMMANDS = {
  jev: "Show or change the Jev settings",
  "jev-auto-mode": "The tool gate: status, on, off, login, policy, threshold...",
  "jev-demo-skill": "TASK: see Jev pick a skill. Nothing is loaded",
  "jev-demo-gate": "TOOL ARGUMENT: see Jev judge a call. Nothing runs",
};
/** They give only the names of files. */
const LISTERS = ["ls", "find"];
const MAX_ROWS = 20;

const ancestors = (folder: string): string[] => (dirname(folder) === folder ? [folder] : [folder, ...ancestors(dirname(folder))]);

/** Without Python the settings cannot be weighed, so any doubt counts as gated. */
function isGated(tool: string, forced: boolean, cwd: string) {
  try {
    const folders = [getAgentDir(), ...ancestors(cwd).map((folder) => join(folder, ".pi"))];
    const read = (file: string) => folders.map((folder) => readJson(join(folder, file)));
    if (read("jev.json").some(({ hooksFile }) => hooksFile)) return true;
    const gates = read("jev-auto-mode.json");
    const on = forced || gates[0].enabled !== false || gates.some(({ enabled }) => enabled);
    return on && (!LISTERS.includes(tool) || gates.some(({ gatedTools }) => gatedTools?.length));
  } catch {
    return true;
  }
}

/** A result that passed its screen, or a call that passed with no judge and no question. */
const isRoutine = ({ kind, outcome, judge, layer }: any) =>
  kind === "screen" ? outcome === "passed" : kind === "gate" && outcome === "allow" && !judge && layer !== "allowed";

/** A record's probabilities: one for a noul, one for each option or level of the others. */
function probabilities({ answers, conditions }: any): string[] {
  const rows = Object.entries<any>(answers ?? {}).flatMap(([name, answer]): [string, number, string?][] =>
    answer.type === "noul"
      ? [[name, answer.noul, conditions?.[name]?.band]]
      : Object.entries<number>(answer.probabilities)
          .sort(([, a], [, b]) => (answer.type === "choice" ? b - a : 0))
          .slice(0, 5)
          .map(([option, p]) => [`${name}: ${option}`, p]),
  );
  const shown = rows.slice(0, MAX_ROWS).map(([name, p, band]) => {
    const bar = "█".repeat(Math.round(p * 10)).padEnd(10, "░");
    return `${bar} ${p.toFixed(2)} ${name}${band ? ` (${band})` : ""}`;
  });
  return rows.length > MAX_ROWS ? [...shown, `and ${rows.length - MAX_ROWS} more: see \`pi-jev log --json\``] : shown;
}

function sourceOf({ judge, model, stated, ms, usage, layer }: any): string {
  if (!model) return judge || layer === "failure" ? "no answer" : (layer ?? "no judge asked");
  const tokens = usage?.input_tokens + usage?.output_tokens;
  const spent = [ms && `${ms} ms`, tokens && `${tokens} tokens`, usage?.cost && `$${usage.cost.toFixed(6)}`];
  return [`${judge} judge`, stated ? `${model} (stated, not calibrated)` : model, ...spent].filter(Boolean).join(", ");
}

export function registerEveryday(pi: ExtensionAPI, child?: Child, session?: ExtensionContext) {
  let full = false;
  const forced = () => Boolean(pi.getFlag(FLAG));

  const transport: Transport = {
    async send(message) {
      if (!session) throw new Error("Aborted.");
      if (!child || (child.failure && "hook" in message)) child = new Child();
      const reply = await child.send(message);
      if ("display" in reply) full = reply.display === "full";
      return reply;
    },
    gates: (tool) => !session || isGated(tool, forced(), session.cwd),
  };
  const forward = connect(pi, transport);
  const ask: Ask = (hook, payload, ...rest) => forward(hook, { ...payload, forced: forced() }, ...rest);
  const run = (hook: string, payload: object, ctx: ExtensionContext) =>
    ask(hook, payload, ctx).catch((error) => session && notify(ctx, error.message, "error"));

  pi.registerFlag(FLAG, { type: "boolean", description: "Switch the Jev tool gate on, whatever the settings say" });
  registerHooks(pi, ask, transport);

  // Not awaited: if Python is not up yet, the first hook waits in its pipe.
  const start = (ctx: ExtensionContext) => void run("start", {}, (session = ctx));
  if (session) start(session);
  else pi.on("session_start", (_event, ctx) => start(ctx));
  pi.on("session_shutdown", () => {
    session = undefined;
    child?.end();
  });

  for (const [command, description] of Object.entries(COMMANDS)) {
    pi.registerCommand(command, {
      description,
      handler: (text, ctx) => run("command", { command, text }, ctx),
      getArgumentCompletions: (text) => (session ? ask("complete", { command, text }, session).catch(() => null) : null),
    });
  }

  pi.registerEntryRenderer<any>("pi-jev-decision", ({ data }, { expanded }, theme) => {
    if (isRoutine(data) && !full) return undefined;
    const stopped = data.action === "block" || data.outcome === "withheld";
    const title = `${data.stated ? data.model : "Jev"} ${data.kind === "done" ? "check" : data.kind}: ${data.outcome}`;
    const heading = theme.fg(stopped ? "error" : "accent", printable(title));
    const subject = printable(expanded || full ? data.subject : data.subject.replace(/(?<=^.{60}).+/su, "…"));
    const details = expanded || full ? [`${data.reason} [${sourceOf(data)}]`, ...probabilities(data)] : [];
    const lines = details.map((line) => theme.fg("muted", `  ${printable(line)}`));
    return new Text([`${heading} ${theme.fg("dim", subject)}`, ...lines].join("\n"), 1, 0);
  });
}
