// python tests/fuzz/run_in_runtimes.py CORPUS | node tests/fuzz/compare_outputs.mjs
// A fuzzer's corpus has options and operands in many odd mixes. Where we and the format's own runtime both accept a
// file, the outputs should be the same: a difference is an attribute that we ignore or misread, or a fault of theirs.
import { createInterface } from 'node:readline';
import { Trainer, WasmfitError } from 'wasmfit';

const TOLERANCE = 1e-3;

function difference(ours, theirs) {
  // An output without a batch axis gains one, along which a constant is repeated.
  const extents = (shape) => String(shape.filter((extent) => extent !== 1));
  if (![ours.shape, ours.shape.slice(1)].map(extents).includes(extents(theirs.shape)))
    return `shape [${ours.shape}], not [${theirs.shape}]`;
  const scale = theirs.data.reduce((most, value) => Math.max(most, Math.abs(value)), 1e-2);
  const at = theirs.data.findIndex((value, i) => !(Math.abs(Number(ours.data[i]) - value) <= TOLERANCE * scale));
  return at < 0 ? undefined : `element ${at} is ${ours.data[at]}, not ${theirs.data[at]}`;
}

async function verdictOn({ path, x, y }) {
  let trainer;
  try {
    trainer = await Trainer.load(path, { threads: 1 });
    const inputs = x.map(({ data, shape }) => ({ data: Float64Array.from(data), shape }));
    const outputs = [await trainer.predict(inputs.length === 1 ? inputs[0] : inputs)].flat();
    const at = outputs.findIndex((output, i) => difference(output, y[i]));
    return at < 0 ? ['same'] : ['differs', `${trainer.outputs[at].name}: ${difference(outputs[at], y[at])}`];
  } catch (error) {
    if (!(error instanceof WasmfitError) || error.code === 'InvalidState') return ['differs', error.message];
    return ['refused', error.message];
  } finally {
    await trainer?.dispose();
  }
}

const counts = { same: 0, refused: 0, differs: 0 };
for await (const line of createInterface({ input: process.stdin })) {
  const record = JSON.parse(line);
  const [verdict, detail] = await verdictOn(record);
  counts[verdict]++;
  if (detail) console.log(`${verdict}\t${record.path}\t${detail}`);
}
console.log(counts);
process.exitCode = counts.differs ? 1 : 0;
