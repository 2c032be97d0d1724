/** Forward Pi's hooks to Python and apply the replies. Nothing is decided here. */

import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Ask, notify, refOf, type Transport } from "./channel.ts";
import { cacheState, INJECTED, loadedSkills, unfinishedCalls, userMessages, userText } from "./log.ts";

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

const branchOf = (ctx: ExtensionContext) => ctx.sessionManager.getBranch();

const callOf = (event: { toolCallId: string; toolName: string; input: unknown }, ctx: ExtensionContext) => ({
  id: event.toolCallId,
  tool: event.toolName,
  input: event.input,
  user_messages: userMessages(branchOf(ctx)),
});

function findModel(ctx: ExtensionContext, ref: string | null | undefined) {
  const [provider, ...id] = ref?.split("/") ?? [];
  return provider ? ctx.modelRegistry.find(provider, id.join("/")) : undefined;
}

export function registerHooks(pi: ExtensionAPI, ask: Ask, transport: Transport) {
  /** When Python fails, most hooks are skipped. The gate blocks, and a screen withholds. */
  const askOrSkip: Ask = (hook, payload, ctx, signal) =>
    ask(hook, payload, ctx, signal).catch((error) => {
      if (!signal?.aborted && messageOf(error) !== "Aborted.") notify(ctx, `pi-jev: ${messageOf(error)}`, "warning");
    });

  /** Python's hooks, as it last named them. */
  let hooks: string[] = [];
  /** The newest entry before this run, and whether an extension wrote its prompt. */
  let beforeRun: string | null = null;
  let injectedPrompt = false;

  pi.on("input", ({ source, text, streamingBehavior }) => {
    // A prompt is noted once Pi has expanded it. A message that joins a run has no later event.
    if (!streamingBehavior) injectedPrompt = source === "extension";
    else if (source === "extension") pi.appendEntry(INJECTED, text);
  });

  pi.on("before_agent_start", async (event, ctx) => {
    beforeRun = ctx.sessionManager.getLeafId();
    if (!("prompt" in event)) {
      hooks = (await askOrSkip("hooks", {}, ctx))?.hooks ?? hooks; // An extension began this run.
      return;
    }
    if (injectedPrompt) pi.appendEntry(INJECTED, event.prompt);
    const known = transport.knownHooks?.();
    if (known) return void (hooks = known);
    const payload = {
      prompt: event.prompt,
      user_messages: userMessages(branchOf(ctx)),
      has_images: Boolean(event.images?.length),
      skills: event.systemPromptOptions.skills,
      loaded_skills: loadedSkills(ctx),
      model: ctx.model && ctx.model.api !== "pi-virtual" ? refOf(ctx.model) : null,
      ...cacheState(ctx),
    };
    const reply = await askOrSkip("before_agent_start", payload, ctx);
    hooks = reply?.hooks ?? hooks;
    const model = findModel(ctx, reply?.model);
    const usable = !model || refOf(model) === payload.model || (await pi.setModel(model));
    if (usable && reply?.thinking) pi.setThinkingLevel(reply.thinking);
    if (reply?.hide_skills) event.systemPromptOptions.skills = [];
    return reply?.skill ? { message: { customType: "pi-jev-skill", content: reply.skill, display: false } } : undefined;
  });

  /** The calls that a codemode script has started. They may run together too. */
  const nested = new Map<string, { id: string; tool: string; input: unknown }>();
  pi.on("turn_start", () => nested.clear());

  // A call runs only on an explicit allow. If Python gives no answer it is blocked, unless the gate is switched off.
  pi.on("tool_call", async (event, ctx) => {
    try {
      const { toolCallId: id, toolName: tool, input } = event;
      if (event.parentToolCallId) nested.set(id, { id, tool, input });
      const runsCode = !["read", "write", "edit", "grep", "ls", "find"].includes(tool);
      const siblings = runsCode ? [...unfinishedCalls(ctx), ...nested.values()].filter((call) => call.id !== id) : [];
      const reply = await ask("tool_call", { ...callOf(event, ctx), siblings }, ctx, ctx.signal);
      hooks = reply?.hooks ?? [];
      return reply?.allow === true ? undefined : { block: true, reason: reply?.reason ?? "The gate gave no answer." };
    } catch (error) {
      return transport.gates(event.toolName) ? { block: true, reason: `Blocked: ${messageOf(error)}` } : undefined;
    }
  });

  pi.on("tool_result", async (event, ctx) => {
    nested.delete(event.toolCallId);
    if (!hooks.includes("screen_result") && !hooks.includes("mask")) return;
    const { content, details, structuredContent } = event;
    const payload = {
      ...callOf(event, ctx),
      result: { content, details, structuredContent },
      is_error: event.isError,
      by_script: Boolean(event.parentToolCallId),
    };
    const reply = await ask("tool_result", payload, ctx, ctx.signal).catch(() => ({
      text: "[The tool ran, but its result is withheld: it could not be screened.]",
    }));
    // The details may hold the same text, and would be stored with the session.
    return typeof reply.text === "string" ? { content: [{ type: "text", text: reply.text }], details: {} } : (reply.result ?? undefined);
  });

  // The check is made here, where an abort reaches it, and applied where Pi can be sent back.
  let cancelReturn: (() => void) | undefined;
  pi.on("agent_end", async ({ messages }, ctx) => {
    cancelReturn?.();
    const last = messages.findLast((message) => message.role === "assistant");
    if (!hooks.includes("check_done") || ctx.signal?.aborted || !last || ["error", "aborted"].includes(last.stopReason)) return;
    const branch = branchOf(ctx);
    const entries = branch.slice(branch.findIndex(({ id }) => id === beforeRun) + 1);
    const content = (await askOrSkip("agent_end", { entries }, ctx, ctx.signal))?.message;
    if (!content) return;
    cancelReturn = pi.on("agent_before_settle", (event) => ({
      entries: [...event.entries, { type: "custom_message", customType: "pi-jev-check", content, display: true }],
      continue: true,
    }));
  });

  pi.on("session_before_compact", async ({ preparation, branchEntries, customInstructions, signal }, ctx) => {
    const fileOps = Object.fromEntries(Object.entries(preparation.fileOps).map(([kind, paths]) => [kind, [...paths]]));
    const payload = {
      preparation: { ...preparation, fileOps }, // Sets would serialise as {}.
      branch: branchEntries,
      instructions: customInstructions ?? null,
      context_window: ctx.getContextUsage()?.contextWindow || null,
    };
    const compaction = await askOrSkip("session_before_compact", payload, ctx, signal);
    return compaction ? { compaction } : undefined;
  });

  pi.registerTool({
    name: "jev_recall",
    label: "Recall",
    description:
      "Read back text that a compaction cut from this conversation. " +
      "Give the id from a marker in the summary, or a query to search for. Long results come in pages.",
    parameters: {
      type: "object",
      properties: { id: { type: "string" }, query: { type: "string" }, page: { type: "integer", minimum: 1 } },
    },
    async execute(_id, input, signal, _onUpdate, ctx) {
      const text = await ask("recall", { input, branch: branchOf(ctx) }, ctx, signal);
      return { content: [{ type: "text", text }], details: {} };
    },
  });

  pi.registerVirtualModel({
    provider: "jev",
    id: "auto",
    name: "Auto (Jev)",
    thinkingLevels: ["off", "minimal", "low", "medium", "high"],
    async route(request, ctx) {
      const current = request.failed ?? request.previous;
      const thinkingLevel = current?.thinkingLevel ?? request.thinkingLevel;
      // Tool follow-ups, retries and summaries stay where the prompt cache is.
      if (current && request.reason !== "user") return { model: current.model, thinkingLevel };
      const branch = branchOf(ctx);
      const newest = branch.findLastIndex((entry) => userText(entry).length);
      const payload = {
        prompt: newest < 0 ? "" : userText(branch[newest])[0],
        user_messages: userMessages(branch.slice(0, newest)),
        has_images: request.messages.some(({ content }) => Array.isArray(content) && content.some(({ type }) => type === "image")),
        model: current ? refOf(current.model) : null,
        ...cacheState(ctx),
      };
      const reply = await askOrSkip("virtual_model", payload, ctx, request.signal);
      const model =
        findModel(ctx, reply?.model) ?? current?.model ?? ctx.modelRegistry.getAvailable().find(({ api }) => api !== "pi-virtual");
      if (!model) throw new Error("jev/auto has no model to route to. Use /login to add a provider.");
      return { model, thinkingLevel: reply?.thinking ?? request.thinkingLevel };
    },
  });
}
