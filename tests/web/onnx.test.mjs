import { expect, test } from 'vitest';
import { model, node, port } from './onnx-writer.mjs';
import { changedBy, expectClose, expectFailure, load, readCase, SPARSE } from './support.mjs';

const classesFor = (x) => Int32Array.from({ length: x.shape[0] }, (_, i) => i % 3);

async function expectSameAfterExport(trainer, x, options, tolerance) {
  const reloaded = await load(await trainer.exportModel(options));
  expectClose((await reloaded.predict(x)).data, (await trainer.predict(x)).data, tolerance);
  const withoutAdapters = Object.keys(await trainer.getWeights()).filter((name) => !name.includes('/lora_'));
  expect(Object.keys(await reloaded.getWeights())).toEqual(withoutAdapters);
  return reloaded;
}

test.each(['onnx_cnn', 'onnx_resnet_torchscript', 'onnx_transformer', 'onnx_lstm_torchscript', 'onnx_qdq'])(
  '%s takes a new head, adapters and more classes, and exports them',
  async (name) => {
    const { path, x } = readCase(name);
    const trainer = await load(path);
    await trainer.replaceHead({ labels: ['a', 'b', 'ç'], hidden: [6] });
    const adapters = /cnn|resnet/.test(name) ? {} : { lora: { rank: 2 } }; // Those two have only wide convolutions.
    await trainer.compile({ loss: SPARSE, optimizer: { name: 'adam', learningRate: 0.01 }, ...adapters });
    const { loss } = await trainer.fit(x, classesFor(x), { epochs: 10 });
    expect(loss.at(-1)).toBeLessThan(loss[0]);
    await trainer.addClasses(['d']);
    const reloaded = await expectSameAfterExport(trainer, x);
    expect(reloaded.labels).toEqual(['a', 'b', 'ç', 'd']);
    expect(reloaded.outputs.map(({ shape }) => shape)).toEqual([[null, 4]]);
  },
);

test.each([
  ['float16', 3e-3],
  ['int8', 3e-2],
])('%s weights export smaller and reload', async (quantize, tolerance) => {
  const { path, x } = readCase('onnx_transformer_torchscript');
  const trainer = await load(path);
  await expectSameAfterExport(trainer, x, { quantize }, tolerance);
  expect((await trainer.exportModel({ quantize })).length).toBeLessThan((await trainer.exportModel()).length - 3000);
});

test.each(['onnx_float16', 'onnx_qdq', 'onnx_qlinear', 'onnx_dynamic_int8'])(
  'every layer of %s trains',
  async (name) => {
    const { path, x, y } = readCase(name);
    const trainer = await load(path);
    await trainer.compile({ loss: 'meanSquaredError' });
    expect(await changedBy(trainer, () => trainer.trainOnBatch(x, y))).toHaveLength(7);
  },
);

test('an ONNX model does not export in another format', async () => {
  const trainer = await load(readCase('onnx_mlp').path);
  await expectFailure(trainer.exportModel({ format: 'tflite' }), 'Unsupported', /ONNX only/);
});

test('a value keeps its type where it is declared again without one', async () => {
  const file = model([1, 2], [node('Sin', 'x', 'y')], [], [], [port('y'), port('x', [], 0)]);
  const exported = await (await load(file)).exportModel();
  expect(Buffer.from(exported).includes(port('x', [1, 2]))).toBe(true);
});
