import { BATCH } from '../networks.mjs';
import { timeOnce } from './measure.mjs';

/**
 * Milliseconds from importing the library, with default options, until a classifier's first step has ended.
 * @param {{ url: string }} job
 */
export const firstStep = ({ url }) =>
  timeOnce(async () => {
    const { Trainer } = await import('wasmfit');
    const trainer = await Trainer.load(url);
    await trainer.compile({ loss: 'sparseCategoricalCrossentropy' });
    const size = trainer.inputs[0].shape.map((extent) => extent ?? BATCH).reduce((product, extent) => product * extent);
    await trainer.trainOnBatch(new Float32Array(size).fill(0.5), new Int32Array(BATCH));
  });
