// Everything but the training step: inference, memory, waiting and download.
import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { call, ENGINES, firstNode, measure } from '../lib/engines.mjs';
import { writeOrtGraphs } from '../lib/prepare.mjs';
import { inTurn, NOT_RUN, ratio } from '../lib/table.mjs';

/** @typedef {import('../run.mjs').Section} Section */

/** @type {Section} */
export async function predict({ models }) {
  const rows = await inTurn(models, async (model) => {
    const cells = await inTurn([1, 32], async (samples) => {
      const ours = await measure('chromium', 'wasmfit.predict', { model, samples });
      const fixedAt32 = model === 'gru' && samples !== 32;
      const theirs = fixedAt32 ? NOT_RUN : await measure('chromium', 'litert.predict', { model, samples });
      return [ours, theirs, ratio(theirs, ours)];
    });
    return [model, ...cells.flat()];
  });
  const columns = ['Model', 'wasmfit, 1', 'LiteRT.js, 1', 'Lead', 'wasmfit, 32', 'LiteRT.js, 32', 'Lead'];
  return [{ title: 'Chromium: milliseconds for 1 and for 32 samples.', columns, suffixes: { Lead: 'x' }, rows }];
}

/** @type {Section} */
export async function memory({ engines, models }) {
  writeOrtGraphs();
  const engine = firstNode(engines);
  const rows = await inTurn(models, async (model) => {
    /** @type {(module: string, job?: object) => Promise<Record<'wasm' | 'process', number | null>>} */
    const peak = async (module, job) =>
      (await measure(engine, 'memory.peakMemory', { module, job: { model, ...job } })) ?? { wasm: null, process: null };
    const [ours, theirs] = await inTurn(['wasmfit', 'ort'], peak);
    const batches = await inTurn([32, 320], (batchSize) => peak('wasmfit', { batchSize, samples: 320 }));
    const comparison = [ours.wasm, theirs.wasm, ratio(ours.wasm, theirs.wasm), ours.process, theirs.process];
    return [model, ...comparison, ...batches.map(({ wasm }) => wasm)];
  });
  const columns = [
    'Model',
    'wasmfit',
    'ORT Web',
    'Ratio',
    'wasmfit, process',
    'ORT Web, process',
    'Batch 32',
    'Batch 320',
  ];
  return [{ title: `${ENGINES[engine]}: megabytes.`, columns, rows }];
}

/** @type {Section} */
export async function latency({ engines: [engine], models }) {
  const rows = await inTurn(models, async (model) => [
    model,
    ...((await measure(engine, 'wasmfit.latency', { model })) ?? [null]),
  ]);
  /** @type {(number | null)[]} */
  const overhead = (await measure(engine, 'wasmfit.overhead', {})) ?? [null];
  return [
    {
      title: `${ENGINES[engine]}: milliseconds for the first call in a new process.`,
      columns: ['Model', 'load', 'compile', 'First step', 'exportModel', 'exportCheckpoint'],
      rows,
    },
    {
      title: `${ENGINES[engine]}: microseconds for one sample.`,
      columns: ['Model', 'A step of fit', 'trainOnBatch', 'predict'],
      rows: [['10 weights', ...overhead.map((time) => ratio(time, 1e-3))]],
    },
  ];
}

/** @type {Section} */
export async function download({ engines }) {
  const browsers = /** @type {const} */ (['chromium', 'firefox']).filter(
    (name) => name === 'chromium' || engines.includes(name),
  );
  const files = { TFLite: '/bench/models/cnn.tflite', ONNX: '/tests/reference/cases/onnx_cnn/model.onnx' };
  const jobs = browsers.flatMap((browser) => Object.entries(files).map(([format, url]) => ({ browser, format, url })));
  const rows = await inTurn(jobs, async ({ browser, format, url }) => {
    const { value, sent = [] } = await call(browser, 'first-step.firstStep', { url });
    const ours = [...new Set(sent)].filter((file) => basename(dirname(file)) === 'dist');
    const sizes = [gzipSync, brotliCompressSync].map((compress) =>
      ours.reduce((sum, file) => sum + compress(readFileSync(file)).length / 1000, 0),
    );
    return [`${ENGINES[browser]}, ${format}`, ours.length, ...sizes, value];
  });
  const columns = ['Browser and format', 'Files', 'Gzip', 'Brotli', 'From import to the end of a first step'];
  const suffixes = { Gzip: ' kB', Brotli: ' kB', [columns[4]]: ' ms' };
  return [{ title: 'What a page fetches of the library, and how soon a small CNN trains.', columns, suffixes, rows }];
}
