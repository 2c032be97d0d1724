/** A model of this Pi as the judge. `jev/pi_models.py` writes the requests and reads the results. */

import { clampThinkingLevel, isContextOverflow } from "@earendil-works/pi-ai";
import type { ModelRegistry } from "@earendil-works/pi-coding-agent";

const POLL_MS = 50;
const LOCAL_SERVER_MS = 5000;
/** Pi keeps this many tokens of a window free, which leaves a window of 4,096 no room for an answer. */
const PI_MARGIN = 4096;

/** Requests under way, by ticket. Python polls, so that several can share one exchange. */
const running = new Map<string, { result: Promise<object>; stop: AbortController }>();

const kindOf = (model: object) => ("type" in model && model.type === "classifier" ? "decision" : "chat");
const isLocal = ({ baseUrl }: { baseUrl: string }) => /^https?:\/\/(localhost|127(\.\d+){3}|\[::1\])(:|\/|$)/.test(baseUrl);
const entry = (model: { provider: string; id: string; contextWindow: number }) => ({
  ref: `${model.provider}/${model.id}`,
  kind: kindOf(model),
  window: model.contextWindow,
});

/** Pi lists a llama.cpp router's models in the background, or not at all when it is offline. */
const listLocalModels = (registry: ModelRegistry) =>
  registry.refresh({ providers: ["llama.cpp"], allowNetwork: true, signal: AbortSignal.timeout(LOCAL_SERVER_MS) }).catch(() => {});

/** What Pi's list does not show: a local server that fails, or has models that models.json leaves out. */
async function localServers(registry: ModelRegistry) {
  const failure = (await listLocalModels(registry))?.errors.get("llama.cpp");
  const local = registry.getAvailable().filter((model) => isLocal(model) && model.provider !== "llama.cpp");
  const servers = [...new Map(local.map((model) => [model.provider, model.baseUrl]))].map(async ([provider, url]) => {
    try {
      const response = await fetch(`${url.replace(/\/$/, "")}/models`, { signal: AbortSignal.timeout(LOCAL_SERVER_MS) });
      const listing: any = await response.json().catch(() => null); // Not every server has this route.
      const known = (id: string) => registry.find(provider, id) ?? registry.findOfType("classifier", provider, id);
      const ids: string[] = Array.isArray(listing?.data) ? listing.data.map((model: any) => String(model?.id)) : [];
      return { provider, unlisted: ids.filter((id) => !known(id) && !known(id.replace(/:latest$/, ""))) };
    } catch (error) {
      return { provider, failure: (error as Error).message };
    }
  });
  return [{ provider: "llama.cpp", failure: failure?.message }, ...(await Promise.all(servers))];
}

/** A model that is listed as both kinds is asked as a decision model, if the login allows that. */
async function find(registry: ModelRegistry, ref: string) {
  const [provider, ...rest] = ref.split("/");
  const id = rest.join("/");
  const [decider, chat] = [registry.findOfType("classifier", provider, id), registry.find(provider, id)];
  if (!chat || chat.api === "pi-virtual") return decider;
  return (decider && (await registry.getAvailableOfType("classifier", provider)).find((model) => model.id === id)) || chat;
}

async function classify(registry: ModelRegistry, model: any, context: any, options: object) {
  let body: any;
  // Pi leaves out which version answered, and whether the server cut the state.
  const fetch: typeof globalThis.fetch = async (...request) => {
    const response = await globalThis.fetch(...request);
    const text = await response.text();
    try {
      body = JSON.parse(text);
    } catch {} // Pi reports this.
    return new Response(text || null, response);
  };
  const result = await registry.classify(model, context, { ...options, fetch });
  return { ...result, version: body?.model, truncated: body?.usage?.truncated };
}

async function chat(registry: ModelRegistry, model: any, context: any, options: any) {
  const least = clampThinkingLevel(model, "off"); // A model that cannot stop thinking defaults to high effort.
  const reasoning = least === "off" ? undefined : least;
  const maxTokens = Math.min(options.maxTokens ?? Infinity, model.maxTokens); // Python has fitted it to the window.
  const roomy = { ...model, contextWindow: model.contextWindow && model.contextWindow + PI_MARGIN };
  const result = await registry.streamSimple(roomy, context, { ...options, reasoning, maxTokens }).result();
  // Pi compares the tokens that were sent with the window only after a plain stop.
  const stopReason = result.stopReason === "toolUse" ? "stop" : result.stopReason;
  return { ...result, truncated: isContextOverflow({ ...result, stopReason }, model.contextWindow) };
}

async function ask(registry: ModelRegistry, ref: string, context: object, options: object) {
  const model = await find(registry, ref);
  if (!model) throw new Error(`Pi no longer has the model ${ref}.`);
  // As in Pi's own requests outside a conversation. OpenCode Go refuses one with no session.
  const alone = { ...options, sessionId: crypto.randomUUID(), cacheRetention: "none" };
  const result = await (kindOf(model) === "chat" ? chat : classify)(registry, model, context, alone);
  return result.errorMessage ? { ...result, errorMessage: await withoutKeys(result.errorMessage, registry, model) } : result;
}

/** A server can echo the key or a header. A placeholder as short as "x" would spoil the message. */
async function withoutKeys(message: string, registry: ModelRegistry, model: any) {
  const { apiKey, headers }: any = await registry.getApiKeyAndHeaders(model);
  const keys = [apiKey, ...Object.values(headers ?? {})].map((value) => String(value ?? "").replace(/^(Bearer|Basic) /i, ""));
  const unquoted = message.replace(/Unexpected token .* is not valid JSON/s, "The reply is not JSON"); // Node quotes a piece of it.
  return keys.filter((key) => key.length > 4).reduce((text, key) => text.replaceAll(key, "[key]"), unquoted);
}

export function judgeMethods(registry: ModelRegistry, signal?: AbortSignal) {
  async function judge_poll(ticket: string) {
    let timer;
    const later = new Promise<null>((resolve) => (timer = setTimeout(resolve, POLL_MS, null)));
    const result = await Promise.race([running.get(ticket)?.result, later]);
    clearTimeout(timer);
    if (result) running.delete(ticket);
    return result;
  }
  function judge_cancel(ticket: string) {
    running.get(ticket)?.stop.abort();
    running.delete(ticket);
  }
  return {
    key: (provider: string) => registry.getApiKeyForProvider(provider),
    async judges() {
      await listLocalModels(registry);
      const deciders = await registry.getAvailableOfType("classifier");
      const taken = new Set(deciders.map((model) => entry(model).ref));
      const chats = registry.getAvailable().filter((model) => model.api !== "pi-virtual" && !taken.has(entry(model).ref));
      return [...deciders, ...chats].sort((a, b) => +isLocal(b) - +isLocal(a)).map((model) => ({ ...entry(model), local: isLocal(model) }));
    },
    models_broken: () => Boolean(registry.getError()), // Not its text, which may quote a key.
    local_servers: () => localServers(registry),
    async judge_find(ref: string) {
      if (ref.startsWith("llama.cpp/") && !(await find(registry, ref))) await listLocalModels(registry);
      const model = await find(registry, ref);
      return model && { ...entry(model), authenticated: registry.getProviderAuthStatus(model.provider).configured };
    },
    judge_start(ticket: string, ref: string, context: object, options: object, deadlineMs: number) {
      const stop = new AbortController();
      const signals = AbortSignal.any([stop.signal, ...(signal ? [signal] : [])]);
      const result = ask(registry, ref, context, { ...options, signal: signals }).catch((error) => ({ stopReason: "error", errorMessage: String(error) }));
      running.set(ticket, { result, stop });
      setTimeout(judge_cancel, deadlineMs, ticket).unref(); // Python may be gone by then.
      return judge_poll(ticket);
    },
    judge_poll,
    judge_cancel,
  };
}
