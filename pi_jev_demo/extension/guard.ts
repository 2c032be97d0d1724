/**
 * Pi says nothing when a package's folder is gone, or when a settings file switches it off.
 * `pi-jev install` puts this beside the user's own extensions to notice both.
 *
 * This file is copied, and must import no other of ours.
 */

import { existsSync } from "node:fs";
import { join } from "node:path";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";

export default function (pi: ExtensionAPI) {
  const folder = join(getAgentDir(), "pi-jev-cookbook");
  const guard = join(getAgentDir(), "extensions", "pi-jev-guard.ts");
  const gone = `${folder} is gone, so every tool call is blocked. Run \`pi-jev install\`, or delete ${guard} to do without pi-jev.`;
  const off = "pi-jev is installed, but Pi's settings leave it out here: NO GATE IS RUNNING. `pi-jev doctor` names the file.";
  let blocks = false;

  pi.on("session_start", (_event, ctx) => {
    if (pi.getCommands().some(({ name, source }) => source === "extension" && /^jev(:\d+)?$/.test(name))) return;
    // Switching it off was somebody's choice. Losing it was not.
    blocks = !["index.ts", "package.json"].every((file) => existsSync(join(folder, file)));
    if (ctx.hasUI) ctx.ui.notify(blocks ? gone : off, "warning");
    else console.error(blocks ? gone : off);
  });
  pi.on("tool_call", () => (blocks ? { block: true, reason: gone } : undefined));
}
