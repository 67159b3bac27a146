// Runs on a page: trains while it is in front, and again behind another tab.
import { Trainer } from 'wasmfit';

const SAMPLES = 1024;
const x = Float32Array.from({ length: SAMPLES * 256 }, (_, i) => Math.sin(i * i));
const y = Int32Array.from({ length: SAMPLES }, (_, i) => i % 10);
const layers = [
  { type: 'dense', units: 256, activation: 'relu' },
  { type: 'dense', units: 10, activation: 'softmax' },
];

/** Only an abort ends the run, after 2,000 batches whose callbacks each need a turn of the page. */
async function train(worker) {
  const trainer = await Trainer.create({ input: [256], layers }, { worker, seed: 1 });
  await trainer.compile({ loss: 'sparseCategoricalCrossentropy' });
  const controller = new AbortController();
  const losses = [];
  const onBatchEnd = (_, { loss }) => losses.push(loss) === 2000 && controller.abort();
  const ended = await trainer
    .fit(x, y, { epochs: 1e9, signal: controller.signal, callbacks: { onBatchEnd } })
    .catch(({ name }) => name);
  await trainer.dispose();
  return { ended, losses, tab: document.visibilityState };
}

export async function trainInFrontAndBehind() {
  const inFront = [await train(true), await train(false)];
  await new Promise((resolve) => {
    document.addEventListener('visibilitychange', resolve);
    window.open('about:blank');
  });
  return { inFront, behind: [await train(true), await train(false)] };
}
