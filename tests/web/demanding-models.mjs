// Small files that ask for far too much, and large graphs that are within the limits, in both formats.
import { Trainer } from 'wasmfit';
import * as onnx from './demanding-onnx.mjs';
import * as tflite from './demanding-tflite.mjs';

/** A flag that gives a Node process's wasm memories 512 MiB each. */
export const MEMORY_CAP = '--wasm-max-mem-pages=8192';

const ofBoth = (table) =>
  Object.fromEntries(
    Object.entries({ ONNX: onnx, TFLite: tflite }).flatMap(([format, models]) =>
      Object.entries(models[table]).map(([name, entry]) => [`${format}: ${name}`, entry]),
    ),
  );

/** Each is what its refusal says, and a function that makes it. */
export const EXCESSIVE = ofBoth('EXCESSIVE');

/** Each makes a trainable model of about `count` nodes, from [batch, 4] (or that many steps of it) to [batch, 4]. */
export const LARGE = ofBoth('LARGE');

/** The error that ends loading and compiling a file. */
export async function refusalOf(file) {
  let trainer;
  try {
    trainer = await Trainer.load(file, { threads: 1 });
    await trainer.compile({ loss: 'meanSquaredError' });
    return {};
  } catch ({ code, message }) {
    return { code, message };
  } finally {
    await trainer?.dispose();
  }
}
