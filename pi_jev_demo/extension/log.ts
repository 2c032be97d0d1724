/** What the hooks are told of the session, read from Pi's log. */

import type { UserMessage } from "@earendil-works/pi-ai";
import { estimateTokens, type ExtensionContext, type SessionEntry } from "@earendil-works/pi-coding-agent";

const RECENT_PROMPTS = 12;
/** The type of our note that an extension, and not the user, wrote the next message with this text. */
export const INJECTED = "pi-jev-injected";

function textOf(content: UserMessage["content"]) {
  return typeof content === "string" ? content : content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
}

export function userText(entry: SessionEntry) {
  return entry.type === "message" && entry.message.role === "user" ? [textOf(entry.message.content)] : [];
}

/** The newest messages that the user wrote. */
export function userMessages(entries: SessionEntry[]) {
  const injected: string[] = [];
  const own = entries.flatMap((entry) => {
    if (entry.type === "custom" && entry.customType === INJECTED) injected.push(String(entry.data));
    return userText(entry).filter((text) => {
      const at = injected.findIndex((start) => text.startsWith(start));
      if (at >= 0) injected.splice(at, 1); // The user may say the same thing later.
      return at < 0;
    });
  });
  return own.slice(-RECENT_PROMPTS);
}

/** The skills whose text is still in the model's context: loaded by us or by the user, or kept whole by a summary. */
export function loadedSkills(ctx: ExtensionContext) {
  return ctx.sessionManager
    .buildContextEntries()
    .flatMap((entry) => {
      if (entry.type === "compaction") return entry.summary.split(/^(?=<skill name=")/m);
      return entry.type === "custom_message" ? [textOf(entry.content)] : userText(entry);
    })
    .flatMap((text) => text.match(/^<skill name="([^"]*)".*\n<\/skill>/s)?.[1] ?? []);
}

/** A reply, or Pi's own refresh of an idle cache. */
const usedCache = (entry: SessionEntry) =>
  entry.type === "message" ? entry.message.role === "assistant" : entry.type === "usage" && entry.kind === "cache_warm";

/** What a switch of model would throw away. After a compaction nothing is cached, and Pi has no count. */
export function cacheState(ctx: ExtensionContext) {
  const log = ctx.sessionManager;
  const last = log.getBranch().findLast((entry) => entry.type === "compaction" || usedCache(entry));
  return {
    context_tokens: ctx.getContextUsage()?.tokens ?? log.buildSessionProjection().messages.reduce((sum, message) => sum + estimateTokens(message), 0),
    idle_seconds: last && usedCache(last) ? (Date.now() - Date.parse(last.timestamp)) / 1000 : null,
  };
}

/** The calls of the newest message that have no result yet. Pi gates them all, then runs them together. */
export function unfinishedCalls(ctx: ExtensionContext) {
  const finished = new Set<string>();
  for (const entry of [...ctx.sessionManager.getBranch()].reverse()) {
    if (entry.type !== "message") continue;
    if (entry.message.role === "toolResult") finished.add(entry.message.toolCallId);
    if (entry.message.role !== "assistant") continue;
    return entry.message.content.flatMap((block) =>
      block.type === "toolCall" && !finished.has(block.id) ? [{ id: block.id, tool: block.name, input: block.arguments as unknown }] : [],
    );
  }
  return [];
}
