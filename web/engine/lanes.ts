// Helper threads. Each is another instance of the module on the same memory, asleep in wasm until there is work.
import { wrap } from 'comlink';
import type { Lane, Session } from '#native';
import { afterPendingEvents, inOwnWorker, spawn } from '#platform';
import type { Thread } from '../platform/contract.js';

export interface Setup {
  module: WebAssembly.Module;
  threads: number;
  workerUrl: string;
}

export interface LaneApi {
  serveLane(module: WebAssembly.Module, memory: WebAssembly.Memory, lane: Lane): Promise<void>;
}

/** In the helper. It replies first, since it never returns to its event loop. */
export async function serveLane(module: WebAssembly.Module, memory: WebAssembly.Memory, lane: Lane): Promise<void> {
  const imports: Record<string, WebAssembly.ModuleImports> = {};
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    const unavailable = () => {
      throw new Error('A helper thread cannot call JavaScript');
    };
    imports[from] = { ...imports[from], [name]: kind === 'memory' ? memory : unavailable };
  }
  const { exports } = await WebAssembly.instantiate(module, imports);
  const table = Object.values(exports).find((value) => value instanceof WebAssembly.Table) as WebAssembly.Table;
  afterPendingEvents(() => {
    try {
      table.get(lane.entry)(lane.pool, lane.lane, lane.stackTop);
    } catch {
      // The leading thread is waiting for this one, and reports the fault.
      table.get(lane.abandon)(lane.pool);
    }
  });
}

/** They start when they are first needed: loading a model, or predicting one sample, does not wait for them. */
export class Helpers {
  readonly #session: Session;
  readonly #setup: Setup;
  readonly #memory: WebAssembly.Memory;
  #threads: Thread[] = [];
  #starting?: Promise<void>;
  #serving: boolean;

  constructor(session: Session, setup: Setup, memory: WebAssembly.Memory) {
    this.#session = session;
    this.#setup = setup;
    this.#memory = memory;
    this.#serving = setup.threads === 1;
  }

  /** A promise, unless they are serving already. */
  start(): Promise<void> | undefined {
    if (this.#serving) return undefined;
    this.#starting ??= this.#join().catch(async (error) => {
      this.#starting = undefined;
      await this.#terminate();
      throw error;
    });
    return this.#starting;
  }

  async #join(): Promise<void> {
    const { module, threads, workerUrl } = this.#setup;
    const lanes = Array.from({ length: threads - 1 }, (_, index) => this.#session.lane(index + 1));
    const joined = lanes.map(async (lane) => {
      const thread = spawn(workerUrl);
      this.#threads.push(thread);
      await Promise.race([wrap<LaneApi>(thread.endpoint).serveLane(module, this.#memory, lane), thread.death]);
      thread.hold(false);
    });
    await Promise.all(joined);
    // They may have been stopped meanwhile.
    if (!this.#threads.length) return;
    this.#session.setLanes(threads);
    this.#serving = true;
  }

  #terminate(): Promise<unknown> {
    return Promise.all(this.#threads.splice(0).map((thread) => thread.terminate()));
  }

  async stop(): Promise<void> {
    try {
      // Lanes leave wasm first: a browser ends a blocked worker only after a delay.
      this.#session.stopLanes();
    } finally {
      // Our own worker is about to end, and takes them along. Chromium can leak both if they are ended just before.
      if (!inOwnWorker()) await this.#terminate();
    }
  }
}
