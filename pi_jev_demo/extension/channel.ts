/** Asking Python. The messages are described in `pi/rpc.py`, which is the other end. */

import { readFileSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { judgeMethods } from "./judge.ts";

export type Message = { id: string } & Record<string, unknown>;
type Invocation = [method: string, ...args: any[]];

export interface Reply {
  id: string;
  effects?: Invocation[];
  call?: Invocation;
  error?: string;
  result?: any;
}

export interface Transport {
  /** Send one message and wait for the reply with its id. Reject if none can come. */
  send(message: Message, ctx: ExtensionContext): Promise<Reply>;
  /** Must this tool be blocked when Python cannot be asked? */
  gates(tool: string): boolean;
  /** The hooks that are on, if Python has said beforehand that none decides about this prompt. */
  knownHooks?(): string[] | null;
}

/** What a parent Python gave this Pi, and what it knows of the run beforehand: see `ScriptedModel.plan`. */
export const LAUNCH = JSON.parse(process.env.PI_JEV_LAUNCH ?? "{}");
export const readPlan = () => JSON.parse(readFileSync(LAUNCH.plan, "utf8").split("\n", 1)[0] || "{}");

/** Pi's parent is Python: a message travels as an input dialog that no person ever sees. */
export const host: Transport = {
  async send(message, ctx) {
    const reply = await ctx.ui.input("pi-jev", JSON.stringify(message));
    if (reply === undefined) throw new Error("Python gave no answer.");
    return JSON.parse(reply);
  },
  gates: () => true,
  knownHooks: () => readPlan().hooks,
};

export type Ask = (hook: string, payload: object, ctx: ExtensionContext, signal?: AbortSignal) => Promise<any>;

export const refOf = (model: { provider: string; id: string }) => `${model.provider}/${model.id}`;

/** Spell out whatever could move the cursor or disguise a command. JSON stays valid. */
export const printable = (text: string) =>
  text.replace(/[^\P{Cc}\n\t]|\p{Bidi_Control}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** `pi -p` drops notifications, so there they go to standard error. */
export const notify = (ctx: ExtensionContext, text: string, level?: "info" | "warning" | "error") =>
  ctx.hasUI ? ctx.ui.notify(printable(text), level) : console.error(printable(text));

/** All that Python may have Pi do. */
function methods(pi: ExtensionAPI, ctx: ExtensionContext, signal?: AbortSignal): Record<string, (...args: any[]) => unknown> {
  const { ui, modelRegistry } = ctx;
  return {
    ...judgeMethods(modelRegistry, signal),
    notify: (text, level) => notify(ctx, text, level),
    status: (text) => ui.setStatus("pi-jev", text ?? undefined),
    record: (data) => pi.appendEntry("pi-jev-decision", data),
    usage: (record) => pi.appendUsage(record),
    confirm: (title, text) => ui.confirm(title, printable(text), { signal }),
    select: (title, options) => ui.select(printable(title), options, { signal }),
    input: (title, placeholder) => ui.input(title, placeholder, { signal }),
    editor: (title, text) => ui.editor(title, text),
    models: () =>
      modelRegistry
        .getAll()
        .filter((model) => model.api !== "pi-virtual")
        .map((model) => ({
          ref: refOf(model),
          window: model.contextWindow,
          images: model.input.includes("image"),
          reasoning: model.reasoning,
          authenticated: modelRegistry.hasConfiguredAuth(model),
          cost: model.cost,
        })),
  };
}

/** Make the function that hands a hook to Python, serves Python's requests, and returns its result. */
export function connect(pi: ExtensionAPI, transport: Transport): Ask {
  return async (hook, payload, ctx, signal) => {
    signal?.throwIfAborted();
    const id = crypto.randomUUID();
    const invoke = ([method, ...args]: Invocation) => methods(pi, ctx, signal)[method](...args);
    const aborted = Promise.withResolvers<never>();
    aborted.promise.catch(() => {}); // An abort may come while a dialog is open and nothing awaits this.
    const abort = () => {
      aborted.reject(new Error("Aborted."));
      transport.send({ id, abort: true }, ctx).catch(() => {});
    };
    signal?.addEventListener("abort", abort);
    try {
      const context = { cwd: ctx.cwd, has_ui: ctx.hasUI, mode: ctx.mode, session: ctx.sessionManager.getSessionId() };
      let message: Message = { id, hook, payload: { ...context, ...payload } };
      for (;;) {
        const reply = await Promise.race([transport.send(message, ctx), aborted.promise]);
        reply.effects?.forEach(invoke);
        if (reply.error !== undefined) throw new Error(reply.error);
        if (!reply.call) return reply.result;
        try {
          message = { id, answer: (await invoke(reply.call)) ?? null };
        } catch (error) {
          abort(); // Python would wait for the answer for ever.
          throw error;
        }
        signal?.throwIfAborted();
      }
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  };
}
