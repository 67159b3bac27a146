// One instance of the wasm module, with its own memory, so that one trainer's failure cannot touch another.
import createModule, { type Session } from '#native';
import { coded, type ErrorCode, WasmfitError } from '../errors.js';
import { decodeText } from '../support/text.js';
import type { Setup } from './lanes.js';

export interface Runtime {
  session: Session;
  memory: WebAssembly.Memory;
  setup: Setup;
}

/** In pages of 64 KiB. The first is the module's INITIAL_MEMORY. */
const INITIAL_PAGES = 64;
const MOST_PAGES = 65536;

function createMemory(shared: boolean, maximum = MOST_PAGES): WebAssembly.Memory {
  try {
    return new WebAssembly.Memory({ initial: INITIAL_PAGES, maximum, shared });
  } catch (error) {
    // A shared memory reserves its maximum at once, which phones may refuse.
    if (maximum > MOST_PAGES / 16) return createMemory(shared, maximum / 2);
    throw coded(error, 'LimitExceeded', 'There is no memory for another trainer. Dispose of those that are done');
  }
}

type Method = (...parameters: unknown[]) => unknown;

/** Makes the module's functions throw what it reports through `onFailure`. */
class Failures {
  #reported?: WasmfitError;
  /** After a trap the memory cannot be trusted. */
  #fault?: WasmfitError;

  readonly onFailure = (code: Uint8Array, message: Uint8Array): void => {
    this.#reported = new WasmfitError(decodeText(code.slice()) as ErrorCode, decodeText(message.slice()));
  };

  guard(module: Session): Session {
    const functions = Object.entries(module).filter(([, value]) => typeof value === 'function');
    return Object.fromEntries(
      functions.map(([name, method]) => [name, (...parameters: unknown[]) => this.#call(method, parameters)]),
    ) as unknown as Session;
  }

  #call(method: Method, parameters: unknown[]): unknown {
    if (this.#fault) throw this.#fault;
    let result: unknown;
    try {
      result = method(...parameters);
    } catch (error) {
      this.#fault = coded(error, 'InvalidState', 'This trainer met an internal fault, so load the model again');
      throw this.#fault;
    }
    const reported = this.#reported;
    this.#reported = undefined;
    if (reported) throw reported;
    return result;
  }
}

export async function instantiate(setup: Setup): Promise<Runtime> {
  const { module, threads } = setup;
  const memory = createMemory(threads > 1);
  const failures = new Failures();
  const native = await new Promise<Session>((resolve, reject) => {
    const instantiateWasm = (imports: WebAssembly.Imports, receive: (instance: WebAssembly.Instance) => void) =>
      WebAssembly.instantiate(module, imports).then(receive).catch(reject);
    createModule({ wasmMemory: memory, instantiateWasm, onFailure: failures.onFailure }).then(resolve, reject);
  });
  return { session: failures.guard(native), memory, setup };
}
