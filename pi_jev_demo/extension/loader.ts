/**
 * What `pi-jev install` registers with Pi. It loads the extension from the Python package itself,
 * so that an upgrade takes effect, and only in the projects where it is switched on.
 *
 * This file is copied, and must import no other of ours.
 */

import { readFileSync, realpathSync } from "node:fs";
import { join, sep } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";

const RECORD = join(getAgentDir(), "pi-jev-cookbook", "install.json");
const OFF = "pi-jev is off in this project. `pi-jev install -l` switches it on here, and `pi-jev install` everywhere.";

function readRecord(): { extension: string; everywhere: boolean; projects: string[] } {
  try {
    const record = JSON.parse(readFileSync(RECORD, "utf8").trim());
    if (typeof record.extension === "string" && typeof record.everywhere === "boolean" && Array.isArray(record.projects)) return record;
  } catch {}
  throw new Error(`${RECORD} is damaged`);
}

const isInside = (folder: string, project: string) => join(realpathSync.native(folder), sep).startsWith(join(project, sep));
const say = (ctx: ExtensionContext, text: string, level: "info" | "error") => (ctx.hasUI ? ctx.ui.notify(text, level) : console.error(text));

/** Pi would go on without an extension that fails at a reload, so a failure blocks instead. */
function block(pi: ExtensionAPI, error: unknown, session?: ExtensionContext) {
  const cause = String(error instanceof Error ? error.message : error).split("\n")[0];
  const reason = `pi-jev cannot load, so every tool call is blocked: ${cause}. Run \`pi-jev install\` again.`;
  pi.registerFlag("jev-auto-mode", { type: "boolean" }); // Or Pi would report only an unknown option.
  pi.on("tool_call", () => ({ block: true, reason }));
  pi.registerCommand("jev", { description: "Why pi-jev is blocking", handler: async (_text, ctx) => say(ctx, reason, "error") });
  if (session) say(session, reason, "error");
  else pi.on("session_start", (_event, ctx) => say(ctx, reason, "error"));
}

/** False if pi-jev is off in this folder. */
async function load(pi: ExtensionAPI, session?: ExtensionContext) {
  try {
    const { extension, everywhere, projects } = readRecord();
    const here = (project: string) => isInside(session?.cwd ?? process.cwd(), project);
    if (!(everywhere || process.argv.includes("--jev-auto-mode") || projects.some(here))) return false;
    await (await import(extension)).default(pi, session);
  } catch (error) {
    block(pi, error, session);
  }
  return true;
}

export default async function (pi: ExtensionAPI) {
  if (await load(pi)) return;
  pi.registerCommand("jev", { description: "pi-jev is off in this project", handler: async (_text, ctx) => say(ctx, OFF, "info") });
  // A resumed session may belong to another folder than the one in which Pi was started.
  pi.on("session_start", async (_event, ctx) => {
    if (!(await load(pi, ctx))) ctx.ui.setStatus("pi-jev", "Jev: off in this project");
  });
}
