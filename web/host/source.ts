// Gets the bytes of whatever `Trainer.load` was given.
import { readLocal, resolveUrl } from '#platform';
import { coded, fail } from '../errors.js';
import { isCheckpoint } from '../files/container.js';
import { type Importer, importerOf, isZip } from '../files/kinds.js';
import { checkFileSize, pathInside } from '../files/manifest.js';
import { isStored } from '../files/storage.js';
import type { Located } from '../platform/contract.js';
import { asBytes, isBytes } from '../support/arrays.js';
import { showValue, typeTag } from '../support/text.js';
import { drive, type Work } from '../support/work.js';
import type { LoadOptions } from '../types/model.js';

type Watching = Pick<LoadOptions, 'signal' | 'onProgress'>;

/** Without its query, which may hold a token. */
const showUrl = (url: string): string => url.replace(/[?#].*/, '').slice(0, 200) || 'the response';

async function fetching<T>(url: string, signal: AbortSignal | undefined, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    signal?.throwIfAborted();
    throw coded(error, 'IoFailed', `Cannot fetch ${showUrl(url)}`);
  }
}

async function readBody(response: Response, { signal, onProgress }: Watching): Promise<Uint8Array> {
  const { url, ok, status, headers, body } = response;
  if (!ok) {
    body?.cancel().catch(() => {});
    fail('IoFailed', `Cannot fetch ${showUrl(url)}: HTTP ${status}.`);
  }
  // The length of a compressed body is not that of the file.
  const total = (!headers.has('content-encoding') && Number(headers.get('content-length'))) || undefined;
  const reader = await fetching(url, signal, async () => body?.getReader());
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  try {
    for (let loaded = 0; reader; ) {
      checkFileSize(Math.max(loaded, total ?? 0), showUrl(url));
      const { value } = await fetching(url, signal, () => reader.read());
      if (!value) break;
      chunks.push(value);
      loaded += value.length;
      onProgress?.({ loaded, total: total && Math.max(total, loaded) });
      signal?.throwIfAborted();
    }
  } finally {
    reader?.cancel().catch(() => {});
  }
  const bytes = new Uint8Array(chunks.reduce((sum, { length }) => sum + length, 0));
  await drive(concatenate(bytes, chunks), signal);
  return bytes;
}

function* concatenate(target: Uint8Array, chunks: Uint8Array[]): Work<void> {
  let offset = 0;
  for (const chunk of chunks) {
    target.set(chunk, offset);
    offset += chunk.length;
    yield;
  }
}

async function download(url: string, watching: Watching): Promise<Uint8Array> {
  return readBody(await fetching(url, watching.signal, () => fetch(url, { signal: watching.signal })), watching);
}

function beside(url: string, watching: Watching): Located['readBeside'] {
  if (!/^https?:/.test(url)) return undefined;
  return async (name) => download(new URL(pathInside(name).map(encodeURIComponent).join('/'), url).href, watching);
}

/** A guess, so that the wasm can download beside the model. A checkpoint or a zip may hold either kind. */
export function likelyImporter(source: unknown): Importer | undefined {
  if (isBytes(source)) {
    const file = asBytes(source, 'source');
    return isCheckpoint(file) || isZip(file) ? undefined : importerOf(file);
  }
  const { url, name, href = source } = Object(source);
  const location = url ?? name ?? href;
  if (typeof location !== 'string' || isStored(location)) return undefined;
  const extension = /\.(onnx|tflite|circle)$/i.exec(showUrl(location))?.[1];
  return extension ? (extension.toLowerCase() === 'onnx' ? 'onnx' : 'tflite') : undefined;
}

export async function readSource(source: unknown, watching: Watching): Promise<Located> {
  const whole = (located: Located) => {
    watching.onProgress?.({ loaded: located.bytes.length, total: located.bytes.length });
    return located;
  };
  if (isBytes(source)) return whole({ bytes: asBytes(source, 'source') });
  const kind = typeTag(source);
  if (kind === 'Blob' || kind === 'File') {
    checkFileSize((source as Blob).size, 'The file');
    return whole({
      bytes: new Uint8Array(await fetching('the file', undefined, () => (source as Blob).arrayBuffer())),
    });
  }
  if (kind === 'Response') {
    const response = source as Response;
    return { bytes: await readBody(response, watching), readBeside: beside(response.url, watching) };
  }
  if (!source || (kind !== 'String' && kind !== 'URL')) {
    fail('InvalidOption', `Trainer.load takes a URL, a path, bytes, a Blob or a Response, not ${showValue(source)}.`);
  }
  const url = await fetching(String(source), undefined, async () => resolveUrl(source as string | URL));
  const local = readLocal(url);
  if (local) return whole(await local);
  return { bytes: await download(url.href, watching), readBeside: beside(url.href, watching) };
}
