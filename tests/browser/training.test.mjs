// Every page here is under a strict Content Security Policy.
import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { strToU8, zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { ISOLATION } from '../../scripts/lib/server.mjs';
import { expectClose, readCase } from '../web/support.mjs';
import { useBrowser } from './support.mjs';

const openPage = useBrowser();

test.each([
  ['in a worker', {}, {}, 1, 'relaxed.wasm'],
  ['on the plain build', {}, { build: 'simd' }, 1, 'simd.wasm'],
  ['in the page itself', ISOLATION, { worker: false }, 0, 'relaxed.wasm'],
  ['with threads', ISOLATION, { threads: 3 }, 3, 'relaxed-shared.wasm'],
])('a model trains as in Keras %s, and fetches one build', async (_, headers, options, workers, wasm) => {
  const { page, server } = await openPage(headers);
  const { x, y, loss, optimizer, batchSize, epochs, stepLosses, after, tolerance } = readCase('lenet');
  const plain = ({ data, shape }) => ({ data: [...data], shape });
  const result = await page.evaluate(
    async ({ options, x, y, compile, fit }) => {
      globalThis.trainer = await Trainer.load('cases/lenet/model.tflite', options);
      await trainer.compile(compile);
      const losses = [];
      await trainer.fit(x, y, { ...fit, callbacks: { onBatchEnd: (_, { loss }) => losses.push(loss) } });
      return { losses, output: [...(await trainer.predict(x)).data], threads: trainer.runtime.threads };
    },
    { options, x: plain(x), y: plain(y), compile: { loss, optimizer }, fit: { batchSize, epochs, shuffle: false } },
  );
  expectClose(result.losses, stepLosses, tolerance);
  expectClose(result.output, after[0].data, tolerance);
  expect(result.threads).toBe(options.threads ?? 1);
  const files = [...new Set(server.sent.map((path) => basename(path)))].sort();
  expect(files).toEqual(['index.js', 'model.tflite', wasm, 'worker.js']);
  await expect.poll(() => page.workers().length).toBe(workers);
  await page.evaluate(() => trainer.dispose());
  await expect.poll(() => page.workers().length, { timeout: 10_000 }).toBe(0);
});

const libraryFiles = (server) => [...new Set(server.sent)].filter((path) => basename(dirname(path)) === 'dist');

test.each([
  ['a TFLite file', 'cases/lenet/model.tflite', {}, 'relaxed.wasm'],
  ['an ONNX file', 'cases/onnx_cnn/model.onnx', {}, 'onnx-relaxed.wasm'],
  ['an ONNX file whose URL does not say so', '/latest', {}, 'onnx-relaxed.wasm'],
  ['a zipped nnpackage', '/package.zip', {}, 'relaxed.wasm', 'zip.js'],
  ['a zipped nnpackage on plain SIMD, the largest case', '/package.zip', { build: 'simd' }, 'simd.wasm', 'zip.js'],
])('for %s, a page fetches one module and at most 250 kB', async (_, url, options, ...expected) => {
  const zip = zipSync({ 'metadata/MANIFEST': strToU8('{"models":["m"]}'), m: readFileSync(readCase('lenet').path) });
  const routes = { '/latest': () => readFileSync(readCase('onnx_cnn').path), '/package.zip': () => zip };
  const { page, server } = await openPage({}, routes);
  const names = await page.evaluate(
    async ([url, options]) => {
      const load = (source) => Trainer.load(source, options);
      const trainer = await load(url);
      await trainer.save('indexeddb://kept');
      const again = [await load('indexeddb://kept'), await load(await trainer.exportModel())];
      return [trainer, ...again].map(({ layers }) => layers.map(({ name }) => name));
    },
    [url, options],
  );
  expect(names[0]).not.toEqual([]);
  expect(names).toEqual([names[0], names[0], names[0]]);
  const files = libraryFiles(server);
  expect(files.map((path) => basename(path)).sort()).toEqual(['index.js', 'worker.js', ...expected].sort());
  const bytes = files.reduce((sum, path) => sum + gzipSync(readFileSync(path)).length, 0);
  if (!process.env.WASMFIT_QUICK) expect(bytes).toBeLessThanOrEqual(250_000);
});

test('a module that cannot be fetched fails that load alone', async () => {
  const { page } = await openPage();
  await page.route('**/onnx-*.wasm', (route) => route.abort());
  const load = () =>
    page.evaluate(async () => failure(Trainer.load(await (await fetch('cases/onnx_cnn/model.onnx')).blob())));
  expect(await load()).toMatch(/^IoFailed.*onnx-relaxed.wasm/);
  await page.unrouteAll();
  expect(await load()).toBe('no failure');
});

test('threads are the default where the page is isolated, and are refused elsewhere', async () => {
  const { page: isolated } = await openPage(ISOLATION);
  const counts = await isolated.evaluate(async () => [
    (await classifier()).runtime.threads,
    navigator.hardwareConcurrency,
  ]);
  expect(counts[0]).toBe(Math.min(counts[1], 4));
  const { page } = await openPage();
  expect(await page.evaluate(() => failure(classifier({ threads: 2 })))).toMatch(/^InvalidOption.*COOP/);
});

test("it runs in the page's own worker", async () => {
  const script = `
    import { Trainer } from '/dist/index.js';
    onmessage = async ({ data: { NETWORK, COMPILE, x, y } }) => {
      const trainer = await Trainer.create(NETWORK, { threads: 2, seed: 1 });
      await trainer.compile(COMPILE);
      postMessage((await trainer.fit(x, y, { epochs: 40 })).accuracy.at(-1));
    };`;
  const { page } = await openPage(ISOLATION, { '/own.js': () => script });
  const accuracy = await page.evaluate(() => {
    const worker = new Worker('/own.js', { type: 'module' });
    worker.postMessage({ NETWORK, COMPILE, x, y });
    return new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data)));
  });
  expect(accuracy).toBe(1);
});

test('100 MB of samples cross to the worker in short slices, and stay attached', async () => {
  const { page } = await openPage();
  const result = await page.evaluate(async () => {
    const trainer = await Trainer.create({ input: [25_000], layers: [{ type: 'dense', units: 1 }] });
    await trainer.compile({ loss: 'meanSquaredError' });
    const samples = new Float32Array(25e6).fill(0.001);
    // A clock that ticks as it is read makes the count of slices independent of the machine's speed.
    let now = performance.now();
    performance.now = () => ++now;
    let turns = 0;
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => port2.postMessage(++turns);
    port2.postMessage(0);
    const { postMessage } = Worker.prototype;
    const sent = [];
    Worker.prototype.postMessage = function (message, transfers = []) {
      sent.push({ turns, transferred: transfers.reduce((sum, { byteLength }) => sum + byteLength, 0) });
      postMessage.call(this, message, transfers);
      port1.close();
    };
    await trainer.fit(samples, new Float32Array(1000));
    return { ...sent[0], length: samples.length };
  });
  expect(result.turns).toBeGreaterThanOrEqual(8);
  expect(result.transferred).toBeGreaterThanOrEqual(100e6);
  expect(result.length).toBe(25e6);
});

test('the page needs no timer to train, which a hidden tab would throttle, and an abort arrives', async () => {
  const { page } = await openPage();
  const reasons = await page.evaluate(async () => {
    globalThis.setTimeout = globalThis.setInterval = globalThis.requestAnimationFrame = () => {};
    const reasons = [];
    for (const worker of [true, false]) {
      const trainer = await classifier({ worker });
      reasons.push(await trainer.fit(x, y, { epochs: 1e9, signal: AbortSignal.timeout(50) }).catch(({ name }) => name));
    }
    return reasons;
  });
  expect(reasons).toEqual(['TimeoutError', 'TimeoutError']);
});

test('a worker that dies rejects its calls, and other trainers go on', async () => {
  const { page } = await openPage();
  const results = await page.evaluate(async () => {
    const workers = [];
    globalThis.Worker = class extends Worker {
      constructor(...all) {
        super(...all);
        workers.push(this);
      }
    };
    const [doomed, other] = [await classifier(), await classifier()];
    const callbacks = { onEpochEnd: () => workers[0].terminate() };
    const pending = await failure(doomed.fit(x, y, { epochs: 1e9, callbacks }));
    return [pending, await failure(doomed.predict(x)), await failure(other.fit(x, y)), await failure(doomed.dispose())];
  });
  const died = expect.stringMatching(/^InvalidState.*worker died/);
  expect(results).toEqual([died, died, 'no failure', 'no failure']);
});

test.each([
  ["script-src 'self'", /^IoFailed.*wasm-unsafe-eval/],
  ["worker-src 'none'", /^IoFailed.*worker-src 'self'/],
])('the policy %s gets a message with the remedy', async (policy, message) => {
  const { page } = await openPage({ 'content-security-policy': policy });
  expect(await page.evaluate(() => failure(classifier()))).toMatch(message);
});
