/** The bridge between Pi and the Python package `pi_jev_demo`, where every decision is made. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** `session` is given by `loader.ts`, if one has started already. */
export default async function (pi: ExtensionAPI, session?: ExtensionContext) {
  // A Pi that only reaches a judge has nothing to decide, and its hooks file could start another.
  if (process.argv.some((argument) => argument.endsWith("judge-only.ts"))) return;
  pi.registerFlag("jev-host", { type: "boolean", description: "Internal: the parent process answers the Jev hooks" });
  // Flags have no value yet while an extension loads.
  if (process.argv.includes("--jev-host")) {
    const { connect, host } = await import("./channel.ts");
    (await import("./hooks.ts")).registerHooks(pi, connect(pi, host), host);
  } else {
    // Python takes longer to start than the rest of Pi does, so it goes first.
    const child = (await import("./child.ts")).startEarly();
    (await import("./everyday.ts")).registerEveryday(pi, child, session);
  }
}
