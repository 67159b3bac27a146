// npm run build && node tests/fuzz/measure_limits.mjs [refusals] [growth] [heap]
// What is too slow for a test, or is a matter of time. Times are of this process's CPU, so other load matters little.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Trainer } from 'wasmfit';
import { chooseNames } from '../../scripts/lib/process.mjs';
import { EXCESSIVE, LARGE, MEMORY_CAP, refusalOf } from '../web/demanding-models.mjs';
import { lateMismatch } from '../web/demanding-onnx.mjs';

const OPTIONS = { threads: 1, seed: 1 };

async function timed(action) {
  const start = process.cpuUsage();
  const result = await action();
  const { user, system } = process.cpuUsage(start);
  return [Math.round((user + system) / 1000), result];
}

/** So that the engine's compiling of the module is not counted. */
async function warmUp() {
  for (const make of Object.values(LARGE)) await firstStep(make(100));
}

async function firstStep(file) {
  const [load, trainer] = await timed(() => Trainer.load(file, OPTIONS));
  const x = new Float32Array(trainer.inputs[0].shape.reduce((product, extent) => product * (extent ?? 2), 1));
  const [compile] = await timed(async () => {
    await trainer.compile({ loss: 'meanSquaredError' });
    await trainer.trainOnBatch(x.fill(0.1), new Float32Array(8));
  });
  await trainer.dispose();
  return { load, compile };
}

const SECTIONS = {
  async refusals() {
    if (!process.execArgv.includes(MEMORY_CAP)) {
      spawnSync(process.execPath, [MEMORY_CAP, fileURLToPath(import.meta.url), 'refusals'], { stdio: 'inherit' });
      return;
    }
    await warmUp();
    const models = [...Object.entries(EXCESSIVE), ['a late mismatch', [undefined, lateMismatch]]];
    for (const [name, [, make]] of models) {
      const file = make();
      const [time, error] = await timed(() => refusalOf(file));
      console.log(`${time} ms\t${name} (${file.length} bytes): ${error.code}, ${error.message?.slice(-90)}`);
    }
  },

  async growth() {
    await warmUp();
    for (const [name, make] of Object.entries(LARGE)) {
      const [small, large] = [await firstStep(make(1000)), await firstStep(make(10_000))];
      const both = (key) => `${small[key]} and ${large[key]} ms`;
      console.log(`${name} at 1,000 and 10,000: load ${both('load')}; compile and first step ${both('compile')}`);
    }
  },

  /** Weights, moments, gradients and their copies take over 2.5 GB, so kernels run on addresses above 2 GiB. */
  async heap() {
    const width = 6000;
    const layer = { type: 'dense', units: width };
    const trainer = await Trainer.create({ input: [width], layers: [layer, layer] }, OPTIONS);
    await trainer.compile({ loss: 'meanSquaredError', optimizer: { name: 'adam', learningRate: 1e-5 } });
    const x = Float32Array.from({ length: 2 * width }, (_, i) => Math.sin(i));
    const first = await trainer.trainOnBatch(x, x);
    const second = await trainer.trainOnBatch(x, x);
    const { data } = await trainer.predict(x);
    const last = data.reduce((sum, value, i) => sum + (value - x[i]) ** 2, 0) / x.length;
    const gigabytes = process.memoryUsage.rss() / 2 ** 30;
    console.log(`${gigabytes.toFixed(1)} GiB resident: the loss went from ${first.loss} by ${second.loss} to ${last}`);
    assert(gigabytes > 2 && second.loss < first.loss && last < second.loss);
    await trainer.dispose();
  },
};

for (const name of chooseNames('section', process.argv.slice(2), Object.keys(SECTIONS))) await SECTIONS[name]();
