/** Python as Pi's child: JSON lines on stdio, started on demand and again whenever it has died. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { basename, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { crc32 } from "node:zlib";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Message, Reply } from "./channel.ts";

const FOLDER = dirname(fileURLToPath(import.meta.url));
const SOURCES = readdirSync(FOLDER).filter((name) => name.endsWith(".ts")).sort();
/** Of the extension as Pi loaded it. `sidecar/stdio.py` serves only the one in its own package. */
const FINGERPRINT = String(crc32(Buffer.concat(SOURCES.map((name) => readFileSync(join(FOLDER, name))))));

// -I keeps the project's files and PYTHONPATH off the import path. It also drops the user's
// site-packages, so those are passed as arguments if the package lives there.
const START = [
  "import gc, site, sys",
  "[*map(site.addsitedir, sys.argv[2:])]",
  "gc.disable()", // Importing makes many objects and no garbage.
  "from pi_jev_demo.sidecar.stdio import main",
  "gc.freeze(); gc.enable(); main(sys.argv[1])",
].join("; ");
const PING_MS = 3000;
const MISSED_PINGS = 5;

/** The file's JSON, or {} if there is no such file. */
export const readJson = (path: string) => (existsSync(path) ? JSON.parse(readFileSync(path, "utf8").trim() || "{}") : {});

function readRecord(path: string) {
  try {
    const record = readJson(path);
    if (typeof record.python === "string") return record;
  } catch {}
  throw new Error(`${path} is damaged. Run \`pi-jev install\` again.`);
}

function findPython(): { python: string; site?: string[] } {
  const root = join(FOLDER, "..", "..");
  const site = basename(root) === "site-packages" ? [root] : [];
  if (process.env.PI_JEV_PYTHON) return { python: process.env.PI_JEV_PYTHON, site };
  const record = join(getAgentDir(), "pi-jev-cookbook", "install.json");
  if (existsSync(record)) return readRecord(record);
  const windows = process.platform === "win32";
  if (!site.length) return { python: join(root, ".venv", windows ? "Scripts/python.exe" : "bin/python") };
  // From a wheel: ENV/Lib/site-packages on Windows, else ENV/lib/python3.N/site-packages.
  return { python: join(root, windows ? "../../Scripts/python.exe" : `../../../bin/${basename(dirname(root))}`) };
}

/** Before there is a session. If it fails, the first hook tries again, and has someone to tell. */
export function startEarly() {
  try {
    return new Child();
  } catch {}
}

/** One Python process. Once it has failed, it stays failed. */
export class Child {
  failure?: Error;
  private process: ChildProcessWithoutNullStreams;
  /** An abort reuses the id of the message it interrupts, so two may wait under one id. */
  private waiting = new Map<string, PromiseWithResolvers<Reply>[]>();
  private missed = 0;
  private watchdog: NodeJS.Timeout;
  private python: string;

  constructor() {
    const { python, site = [] } = findPython();
    this.python = python;
    this.process = spawn(python, ["-I", "-c", START, FINGERPRINT, ...site], { windowsHide: true });
    this.watchdog = setInterval(() => this.ping(), PING_MS).unref();
    let stderr = "";
    this.process.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-2000)));
    this.process.stdin.on("error", () => {}); // "close" reports a broken pipe, with its cause.
    this.process.on("error", (error) => this.fail(`could not be started (${error.message})`));
    this.process.on("close", (code, signal) => {
      const said = stderr.trim().split("\n").at(-1); // It may be only what a hook printed long ago.
      this.fail(`stopped (${signal ?? `exit ${code}`}${said ? `, last output: ${said}` : ""})`);
    });
    createInterface({ input: this.process.stdout }).on("line", (line) => this.receive(line));
    this.holdPiOpen(false);
  }

  send(message: Message): Promise<Reply> {
    if (this.failure) return Promise.reject(this.failure);
    this.holdPiOpen(true);
    const reply = Promise.withResolvers<Reply>();
    this.waiting.set(message.id, [...(this.waiting.get(message.id) ?? []), reply]);
    this.process.stdin.write(`${JSON.stringify(message)}\n`);
    return reply.promise;
  }

  /** An open child would keep `pi -p` from exiting. */
  end(failure = new Error("Aborted.")) {
    this.failure ??= failure;
    clearInterval(this.watchdog);
    for (const reply of [...this.waiting.values()].flat()) reply.reject(this.failure);
    this.waiting.clear();
    this.process.kill("SIGKILL"); // It holds nothing unsaved, and a frozen one would ignore less.
    for (const pipe of this.process.stdio) pipe?.destroy();
  }

  /** Unused, it must let Pi exit. In use it must not, or `pi -p` would exit awaiting a reply. */
  private holdPiOpen(hold: boolean) {
    for (const handle of [this.process, ...(this.process.stdio as unknown as Socket[])]) handle?.[hold ? "ref" : "unref"]();
  }

  private fail(what: string) {
    const fix = "Run `pi-jev doctor`, then `pi-jev install`; or set PI_JEV_PYTHON to a Python that has pi_jev_demo";
    this.end(new Error(`pi-jev's Python, ${this.python}, ${what}. It is tried again at the next call. ${fix}.`));
  }

  private receive(line: string) {
    if (!line.startsWith('{"id": ')) return; // A wrapper script's chatter.
    this.missed = 0;
    try {
      const reply: Reply = JSON.parse(line);
      const queue = this.waiting.get(reply.id);
      queue?.shift()?.resolve(reply);
      if (!queue?.length) this.waiting.delete(reply.id);
    } catch {
      this.fail("sent a broken reply");
    }
  }

  /** A slow judge is no fault of Python's, which answers this at once unless it is frozen. */
  private ping() {
    if (!this.waiting.size) return;
    if (++this.missed > MISSED_PINGS) this.fail("stopped answering");
    else this.process.stdin.write('{"id": "ping", "abort": true}\n');
  }
}
