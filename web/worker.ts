// The entry point of every worker: it holds an engine for its parent, or serves as one of an engine's lanes.
import { expose, transfer, wrap } from 'comlink';
import { inOwnWorker, parentOfWorker } from '#platform';
import type { PackedBatch } from './data/pack.js';
import { type Calls, Engine } from './engine/engine.js';
import type { Hooks } from './engine/job.js';
import { serveLane } from './engine/lanes.js';
import { type ErrorCode, WasmfitError } from './errors.js';

export { Engine };

export type Reply = { value: unknown } | { code: ErrorCode; message: string };

export interface WorkerApi {
  call(id: number, name: keyof Calls, parameters: unknown[], hooks: (keyof Hooks)[]): Promise<Reply>;
  abort(id: number): void;
}

export interface ParentApi {
  hook(id: number, name: keyof Hooks, parameters: unknown[]): Promise<unknown>;
}

/** Results are fresh copies, so their memory can be handed over. */
function buffersIn(value: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(value)) return [value.buffer as ArrayBuffer];
  if (value instanceof Map || Array.isArray(value)) return [...value.values()].flatMap(buffersIn);
  return value && typeof value === 'object' && 'data' in value ? buffersIn(value.data) : [];
}

/**
 * Hands each streamed batch's memory back, to hold the next. A worker makes so little other garbage that the collector
 * would let hundreds of megabytes of batches pile up.
 */
function returningBatches(ask: (parameters: unknown[]) => Promise<unknown>): Hooks['nextBatch'] {
  let used: ArrayBuffer[] = [];
  return async (stream) => {
    const batch = (await ask(transfer([stream, used], used))) as PackedBatch | undefined;
    used = buffersIn(Object.values(batch?.x ?? {}));
    return batch;
  };
}

function serve(): void {
  const { endpoint, ready } = parentOfWorker();
  const engine = new Engine();
  const parent = wrap<ParentApi>(endpoint);
  const running = new Map<number, AbortController>();
  const api: WorkerApi = {
    async call(id, name, parameters, hookNames) {
      const controller = new AbortController();
      const hooks: Partial<Hooks> = Object.fromEntries(
        hookNames.map((hook) => [hook, (...all: unknown[]) => parent.hook(id, hook, all)]),
      );
      hooks.nextBatch &&= returningBatches((all) => parent.hook(id, 'nextBatch', all));
      running.set(id, controller);
      try {
        await ready;
        const value = await engine.call(name, parameters as never, { signal: controller.signal, hooks });
        return transfer({ value }, buffersIn(value));
      } catch (error) {
        if (error instanceof WasmfitError) return { code: error.code, message: error.message };
        throw error;
      } finally {
        running.delete(id);
      }
    },
    abort: (id) => running.get(id)?.abort(new Error('aborted')),
  };
  const lane: typeof serveLane = async (...start) => {
    await ready;
    await serveLane(...start);
  };
  expose({ ...api, serveLane: lane }, endpoint);
}

if (inOwnWorker()) serve();
