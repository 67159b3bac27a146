// npm run build && node tests/fuzz/check_corpus.mjs CORPUS...
// The fuzzers see only crashes, and are 64-bit. This takes each file that they kept through the shipped module, and
// checks its answers: a step must be the gradient, and the export must be the trained model.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Trainer, WasmfitError } from 'wasmfit';

const [BATCH, FREE_EXTENT, MOST_ELEMENTS, LEARNING_RATE] = [3, 8, 200_000, 0.01];
const OPTIONS = { threads: 1, seed: 1, maxMemory: 3e8 };

const countOf = (shape) => shape.reduce((product, extent) => product * extent, 1);
const oneOrList = (list) => (list.length === 1 ? list[0] : list);
const predict = async (trainer, x) => [await trainer.predict(x)].flat();

function madeUp(shape, dtype = 'float32') {
  if (countOf(shape) > MOST_ELEMENTS) throw new WasmfitError('LimitExceeded', 'too slow to check');
  const data = Float32Array.from({ length: countOf(shape) }, (_, i) => 0.55 + 0.45 * Math.sin(i * i + shape.length));
  return { shape, data: dtype === 'float32' ? data : data.map(Math.round) };
}

async function checkExport(trainer, x) {
  const expected = await predict(trainer, x);
  let reloaded;
  try {
    reloaded = await Trainer.load(await trainer.exportModel(), OPTIONS);
    for (const [output, { data }] of (await predict(reloaded, x)).entries()) {
      const close = (a, b) => Object.is(a, b) || Math.abs(a - b) <= 1e-4 * (1 + Math.abs(a));
      assert(
        expected[output].data.every((value, i) => close(Number(value), Number(data[i]))),
        'it predicts otherwise',
      );
    }
  } catch (error) {
    throw error.code === 'LimitExceeded' ? error : new Error(`The export is wrong: ${error.message}`);
  } finally {
    await reloaded?.dispose();
  }
}

/**
 * Along the step that was taken, the loss must fall at the gradient's norm. A kink or a jump also fails this, and so
 * does a weight that the file repeats for each sample, which the norm counts too often.
 */
async function checkGradient(trainer, x, y, before, loss) {
  const after = await trainer.getWeights();
  const moved = (name, i) => after[name].data[i] - before[name].data[i] || 0;
  const squares = Object.entries(before).map(([name, { data }]) =>
    data.reduce((sum, _, i) => sum + moved(name, i) ** 2, 0),
  );
  const length = Math.sqrt(squares.reduce((sum, square) => sum + square));
  const norm = length / LEARNING_RATE;
  if (loss > 1e4 || norm < 0.01 * Math.max(1, loss)) return 'too flat';

  const lossAt = async (distance) => {
    const shifted = Object.entries(before).map(([name, { shape, data }]) => [
      name,
      { shape, data: data.map((value, i) => value + (distance * moved(name, i)) / length) },
    ]);
    await trainer.setWeights(Object.fromEntries(shifted));
    return (await trainer.evaluate(x, y)).loss;
  };
  const slopes = [];
  for (const step of [1e-2, 2e-3, 3e-4]) slopes.push(((await lossAt(-step)) - (await lossAt(step))) / (2 * step));
  assert(
    slopes.some((slope) => Math.abs(slope / norm - 1) < 0.03),
    `The gradient is ${norm}, but the slopes are ${slopes}`,
  );
  return 'right';
}

async function verdictOn(path) {
  let trainer;
  try {
    trainer = await Trainer.load(path, OPTIONS);
    const concrete = (shape) => shape.map((extent, axis) => extent ?? (axis ? FREE_EXTENT : BATCH));
    const x = oneOrList(trainer.inputs.map(({ shape, dtype }) => madeUp(concrete(shape), dtype)));
    const y = oneOrList((await predict(trainer, x)).map(({ shape }) => madeUp(shape)));
    await checkExport(trainer, x);
    await trainer.compile({ loss: 'meanSquaredError', optimizer: { name: 'sgd', learningRate: LEARNING_RATE } });
    const before = await trainer.getWeights();
    const { loss } = await trainer.trainOnBatch(x, y);
    await checkExport(trainer, x);
    return await checkGradient(trainer, x, y, before, loss);
  } catch (error) {
    if (error instanceof WasmfitError && error.code !== 'InvalidState') return 'refused';
    console.log(`${path}\t${error.message}`);
    return 'suspect';
  } finally {
    await trainer?.dispose();
  }
}

const counts = { right: 0, 'too flat': 0, refused: 0, suspect: 0 };
for (const folder of process.argv.slice(2)) {
  for (const name of readdirSync(folder)) counts[await verdictOn(join(folder, name))]++;
}
console.log(counts);
process.exitCode = counts.suspect ? 1 : 0;
