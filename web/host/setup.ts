// Chooses a build, a thread count and a place for the engine.
import { canShareMemory, compileModule, coreCount, loadEngine, moduleUrl, onPage, workerUrl } from '#platform';
import type { Link } from '../engine/engine.js';
import { fail } from '../errors.js';
import type { Importer } from '../files/kinds.js';
import type { Build, RuntimeOptions } from '../types/model.js';
import { RemoteEngine } from './remote.js';

export interface Plan {
  build: Build;
  threads: number;
  worker: boolean;
  /** Compiled once, however many trainers use it. */
  module(importer: Importer): Promise<WebAssembly.Module>;
  workerUrl: string;
}

/** Whether the engine takes a module of one function, with no parameters or results, and this body. */
function validates(...body: number[]): boolean {
  const code = [0, ...body, 0x0b];
  const header = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0];
  return !!globalThis.WebAssembly?.validate(new Uint8Array([...header, 10, code.length + 2, 1, code.length, ...code]));
}

const ZERO_VECTOR = [0x41, 0, 0xfd, 0x11]; // i32.const 0, i32x4.splat
const RELAXED_TRUNCATE = [0xfd, 0x81, 0x02];
const DROP = 0x1a;

function chooseBuild(asked?: Build): Build {
  if (!validates(...ZERO_VECTOR, DROP)) {
    const engines = 'Chrome 95, Firefox 114, Safari 16.4, Node 20 or later';
    fail('Unsupported', `wasmfit needs WebAssembly SIMD, which this engine lacks or has turned off. Use ${engines}.`);
  }
  const relaxed = validates(...ZERO_VECTOR, ...RELAXED_TRUNCATE, DROP);
  if (asked === 'relaxed' && !relaxed) {
    fail('Unsupported', "This engine has no relaxed SIMD. Leave out build, or use build: 'simd'.");
  }
  return asked ?? (relaxed ? 'relaxed' : 'simd');
}

const MOST_DEFAULT_THREADS = 4;

function chooseThreads(asked: number | undefined, worker: boolean): number {
  // The thread that leads the others blocks, which a page's main thread may not.
  const blocked = onPage() && !worker;
  const available = canShareMemory() && !blocked;
  if (!available && asked && asked > 1) {
    const need = blocked ? 'worker: true' : 'a cross-origin isolated page (COOP and COEP headers)';
    fail('InvalidOption', `threads: ${asked} needs ${need}. Leave it out to use threads wherever they work.`);
  }
  return asked ?? (available ? Math.min(coreCount(), MOST_DEFAULT_THREADS) : 1);
}

export function plan({ build: asked, threads: count, worker = onPage(), assetsUrl }: RuntimeOptions): Plan {
  const build = chooseBuild(asked);
  const threads = chooseThreads(count, worker);
  return {
    build,
    threads,
    worker,
    module: (importer) =>
      cachedModule(
        moduleUrl(`${importer === 'onnx' ? 'onnx-' : ''}${build}${threads > 1 ? '-shared' : ''}`, assetsUrl),
      ),
    workerUrl: workerUrl(assetsUrl),
  };
}

const modules = new Map<string, Promise<WebAssembly.Module>>();

/** A failure is not remembered. */
function cachedModule(url: string): Promise<WebAssembly.Module> {
  let module = modules.get(url);
  if (!module) {
    module = compileModule(url);
    modules.set(url, module);
    module.catch(() => modules.delete(url));
  }
  return module;
}

export async function connect({ worker, workerUrl: url }: Plan): Promise<Link> {
  return worker ? new RemoteEngine(url) : new (await loadEngine(url)).Engine();
}
