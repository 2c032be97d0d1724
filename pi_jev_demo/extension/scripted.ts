/** What only a Pi launched from Python has: scripted models, Python tools, and a view of each request. */

import { isDeepStrictEqual } from "node:util";
import { fauxAssistantMessage, fauxProvider, type FauxResponseFactory, getCurrentSystemPrompt } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { connect, host, LAUNCH, readPlan, refOf } from "./channel.ts";

export default function (pi: ExtensionAPI) {
  const { models, tools, live } = LAUNCH;
  const ask = connect(pi, host);
  let context: ExtensionContext;
  pi.on("session_start", (_event, ctx) => void (context = ctx));

  // A reply that is known beforehand is not waited for. Python is only told of its request.
  let planned: unknown[] = [];
  pi.on("before_agent_start", () => void (planned = readPlan().replies ?? []));
  pi.on("session_before_compact", () => void (planned = [])); // A summary is no step of the script.

  // Each request repeats the one before, so only the messages after their shared start are sent.
  let sent: object[] = [];
  let sentSystem = "";
  async function forward(hook: string, model: string, all: readonly { role: string }[], signal?: AbortSignal) {
    const messages = all.filter(({ role }) => role !== "system");
    const changed = messages.findIndex((message, at) => message !== sent[at] && !isDeepStrictEqual(message, sent[at]));
    const keep = changed < 0 ? messages.length : changed;
    const system = getCurrentSystemPrompt(all);
    const request = { model, system: keep && system === sentSystem ? null : system, keep, add: messages.slice(keep) };
    sent = [];
    signal?.throwIfAborted();
    const known = hook === "model" && planned.shift();
    if (known) context.ui.setStatus("pi-jev-planned", JSON.stringify(request));
    const reply = known || (await ask(hook, request, context, signal));
    [sent, sentSystem] = [messages, system];
    return reply;
  }

  const wholeReplies = { min: 1e6, max: 1e6 };
  const faux = fauxProvider({ api: "scripted", provider: "scripted", models, tokenSize: wholeReplies });
  const step: FauxResponseFactory = async ({ messages }, options, _state, model) => {
    faux.appendResponses([step]);
    try {
      const { content, stopReason } = await forward("model", refOf(model), messages, options?.signal);
      return fauxAssistantMessage(content, { stopReason });
    } catch (error) {
      if (options?.signal?.aborted || (error as Error).message === "Aborted.") return fauxAssistantMessage([], { stopReason: "aborted" });
      throw error;
    }
  };
  faux.setResponses([step]);
  pi.registerProvider(faux.provider);

  if (live) {
    pi.on("context_with_system", async ({ messages }, ctx) => {
      if (ctx.model && ctx.model.provider !== "scripted") await forward("request", refOf(ctx.model), messages).catch(() => {});
    });
  }

  for (const tool of tools) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      async execute(_id, input, signal, _onUpdate, ctx) {
        return { content: [{ type: "text", text: await ask("tool", { name: tool.name, input }, ctx, signal) }], details: {} };
      },
    });
  }
}
