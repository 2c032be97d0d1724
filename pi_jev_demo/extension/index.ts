/** The bridge between Pi and the Python package `pi_jev_demo`, where every decision is made. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { connect, host } from "./channel.ts";
import { registerHooks } from "./hooks.ts";

export default function (pi: ExtensionAPI) {
  pi.registerFlag("jev-host", { type: "boolean", description: "Internal: the parent process answers the Jev hooks" });
  registerHooks(pi, connect(pi, host), host);
}
