// Pages and their workers.
import type { Endpoint } from 'comlink';
import type { Engine } from '../engine/engine.js';
import { coded, fail, WasmfitError } from '../errors.js';
import type { Located, ModuleName, Thread } from './contract.js';

const ASSETS_ADVICE = "If the package's files are served from elsewhere, name that folder as assetsUrl";

/** Timers would not do: hidden tabs throttle them. */
export function afterPendingEvents(callback: () => void): void {
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    callback();
  };
  port2.postMessage(null);
}

export const onPage = (): boolean => typeof document !== 'undefined';
/** WebKitGTK has isolated pages without shared memory. */
export const canShareMemory = (): boolean =>
  globalThis.crossOriginIsolated === true && typeof SharedArrayBuffer !== 'undefined';
export const coreCount = (): number => globalThis.navigator?.hardwareConcurrency || 1;
export const terminal = (): { write(text: string): unknown } | undefined => undefined;

export const resolveUrl = (location: string | URL): URL =>
  new URL(location, globalThis.document?.baseURI ?? globalThis.location?.href);

/** Bundlers find these by their form, and copy the files. */
const ownFiles = () => ({
  'worker.js': new URL('./worker.js', import.meta.url),
  'zip.js': new URL('./zip.js', import.meta.url),
  'simd.wasm': new URL('./simd.wasm', import.meta.url),
  'simd-shared.wasm': new URL('./simd-shared.wasm', import.meta.url),
  'relaxed.wasm': new URL('./relaxed.wasm', import.meta.url),
  'relaxed-shared.wasm': new URL('./relaxed-shared.wasm', import.meta.url),
  'onnx-simd.wasm': new URL('./onnx-simd.wasm', import.meta.url),
  'onnx-simd-shared.wasm': new URL('./onnx-simd-shared.wasm', import.meta.url),
  'onnx-relaxed.wasm': new URL('./onnx-relaxed.wasm', import.meta.url),
  'onnx-relaxed-shared.wasm': new URL('./onnx-relaxed-shared.wasm', import.meta.url),
});

function assetUrl(name: keyof ReturnType<typeof ownFiles>, folder?: string | URL): string {
  if (folder) return resolveUrl(`${String(folder).replace(/\/$/, '')}/${name}`).href;
  // Vite's dev server moves this module into its cache, and leaves the files beside it behind.
  const url = resolveUrl(ownFiles()[name].href).href;
  return url.replace(/\/node_modules\/\.vite\/deps\//, '/node_modules/wasmfit/dist/');
}

export const moduleUrl = (name: ModuleName, folder?: string | URL): string => assetUrl(`${name}.wasm`, folder);
export const zipReaderUrl = (folder?: string | URL): string => assetUrl('zip.js', folder);
export const workerUrl = (folder?: string | URL): string => assetUrl('worker.js', folder);

export async function compileModule(url: string): Promise<WebAssembly.Module> {
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const streams = response.headers.get('content-type') === 'application/wasm';
    return await (streams ? WebAssembly.compileStreaming(response) : WebAssembly.compile(await response.arrayBuffer()));
  } catch (error) {
    const policy = "a Content Security Policy must allow 'wasm-unsafe-eval'";
    throw coded(error, 'IoFailed', `Cannot load ${url} (${ASSETS_ADVICE}; ${policy})`);
  }
}

async function importOwn<Module>(url: string): Promise<Module> {
  try {
    return await import(url);
  } catch (error) {
    throw coded(error, 'IoFailed', `Cannot load ${url} (${ASSETS_ADVICE})`);
  }
}

/** The worker's file is the engine, so a page that computes in its own thread downloads nothing else. */
export const loadEngine = (url: string): Promise<{ Engine: typeof Engine }> => importOwn(url);

/** Few models come zipped, so the reader is fetched only for them. */
export const loadZipReader = (url: string): Promise<typeof import('../files/zip.js')> => importOwn(url);

const WORKER_NAME = 'wasmfit';

export function spawn(url: string): Thread {
  // A worker's own script must be of this origin, but it may import from any.
  const foreign = new URL(url).origin !== globalThis.origin;
  const importer = new Blob([`import ${JSON.stringify(url)};`], { type: 'text/javascript' });
  const script = foreign ? URL.createObjectURL(importer) : url;
  const name = `${WORKER_NAME} ${Math.random()}`;
  const worker = new Worker(script, { type: 'module', name });
  const death = new Promise<never>((_, reject) => {
    const stopped = (cause: string) =>
      reject(new WasmfitError('InvalidState', `The trainer's worker died${cause}. Load the model again.`));
    worker.onerror = (event) => {
      event.preventDefault();
      if (event.message) return stopped(` (${event.message})`);
      const policy = `a Content Security Policy must allow worker-src ${foreign ? 'blob:' : "'self'"}`;
      reject(new WasmfitError('IoFailed', `Cannot start a worker from ${url} (${ASSETS_ADVICE}; ${policy}).`));
    };
    // No event tells that a worker was killed, but the lock that it holds comes free.
    const watch = () => navigator.locks?.request(name, () => stopped('')).catch(() => {});
    worker.addEventListener('message', watch, { once: true });
  });
  return {
    endpoint: worker,
    death,
    hold() {},
    terminate() {
      worker.terminate();
      if (foreign) URL.revokeObjectURL(script);
    },
  };
}

/** Whether `spawn` started this thread. */
export const inOwnWorker = (): boolean => !onPage() && !!globalThis.self?.name?.startsWith(`${WORKER_NAME} `);

/** In such a thread: the way to its parent, and a promise to keep before the first reply. */
export function parentOfWorker(): { endpoint: Endpoint; ready?: Promise<unknown> } {
  const holdLock = (held: () => void) =>
    navigator.locks?.request(self.name, () => new Promise(() => held())).catch(held) ?? held();
  return { endpoint: self as Endpoint, ready: new Promise<void>(holdLock) };
}

/** Undefined where `url` is to be fetched. */
export const readLocal = (_url: URL): Promise<Located> | undefined => undefined;

export async function writeLocal(path: string, _bytes: Uint8Array): Promise<void> {
  fail('InvalidOption', `A browser cannot save to ${path}. Use indexeddb://name, or download exportCheckpoint().`);
}
