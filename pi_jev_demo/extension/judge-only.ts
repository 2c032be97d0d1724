/** For a Pi that is started only to reach its models. `pi/judge_process.py` is the other end. */

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { judgeMethods } from "./judge.ts";

export default function (pi: ExtensionAPI) {
  pi.registerCommand("pi-jev-judge", {
    async handler(text, ctx) {
      const [id, method, ...args] = JSON.parse(text);
      const methods: Record<string, (...args: any[]) => unknown> = judgeMethods(ctx.modelRegistry);
      ctx.ui.setStatus(id, JSON.stringify((await methods[method](...args)) ?? null));
    },
  });
}
