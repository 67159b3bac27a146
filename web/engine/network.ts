// `Trainer.create`: Keras's layer options, as the session's layer specs.
import type { Dropout, LayerSpec, Session } from '#native';
import { fail } from '../errors.js';
import * as is from '../support/rules.js';
import { quote } from '../support/text.js';
import type { Network } from '../types/model.js';

const extent = is.oneOrMany(is.count);
const layer = (rules: Record<string, is.Rule> = {}, ...required: string[]) =>
  is.fields({ name: is.string, ...rules }, required);

const weighted = { activation: is.string, useBias: is.boolean };
const windowed = { strides: extent, padding: is.oneOf(['valid', 'same']) };
const convolving = { ...weighted, ...windowed, kernelSize: extent, dilationRate: extent };
const convolution = layer({ filters: is.count, ...convolving }, 'filters', 'kernelSize');
const pooling = layer({ poolSize: extent, ...windowed });
const recurrent = layer({ units: is.count, returnSequences: is.boolean }, 'units');

const layerRule = is.variant('type', {
  dense: layer({ units: is.count, ...weighted }, 'units'),
  conv1d: convolution,
  conv2d: convolution,
  depthwiseConv2d: layer({ depthMultiplier: is.count, ...convolving }, 'kernelSize'),
  embedding: layer({ inputDim: is.count, outputDim: is.count }, 'inputDim', 'outputDim'),
  gru: recurrent,
  lstm: recurrent,
  layerNormalization: layer({ epsilon: is.positive }),
  dropout: layer({ rate: is.fraction }, 'rate'),
  flatten: layer(),
  activation: layer({ activation: is.string }, 'activation'),
  maxPooling1d: pooling,
  maxPooling2d: pooling,
  averagePooling1d: pooling,
  averagePooling2d: pooling,
  ...Object.fromEntries(
    ['Max', 'Average'].flatMap((kind) => ['', '1d', '2d'].map((rank) => [`global${kind}Pooling${rank}`, layer()])),
  ),
});

const networkRule = is.fields(
  { input: is.arrayOf(is.count), layers: is.arrayOf(layerRule), labels: is.arrayOf(is.string) },
  ['input', 'layers'],
);

/** Any layer's options, once they are checked. */
type AnyLayer = { type: string } & Partial<
  Record<'name' | 'activation' | 'padding', string> &
    Record<'units' | 'filters' | 'outputDim' | 'inputDim' | 'depthMultiplier' | 'epsilon' | 'rate', number> &
    Record<'kernelSize' | 'poolSize' | 'strides' | 'dilationRate', number | number[]> &
    Record<'useBias' | 'returnSequences', boolean>
>;

function specOf(options: AnyLayer, name: string): LayerSpec {
  const kind = options.type.replace(/^(global.*)[12]d$/, '$1') as LayerSpec['kind'];
  const rank = kind.endsWith('1d') ? 1 : 2;
  const perAxis = (value: number | number[]) => {
    const extents = typeof value === 'number' ? Array<number>(rank).fill(value) : value;
    return extents.length === rank
      ? extents
      : fail('InvalidOption', `The layer ${quote(name)} has ${rank} spatial axes.`);
  };
  const { kernelSize, poolSize = 2, strides = kernelSize ? 1 : poolSize, dilationRate = 1 } = options;
  return {
    kind,
    name,
    units: options.units ?? options.filters ?? options.outputDim ?? options.depthMultiplier ?? 1,
    vocabulary: options.inputDim ?? 0,
    size: perAxis(kernelSize ?? poolSize),
    strides: perAxis(strides),
    dilation: perAxis(dilationRate),
    samePadding: options.padding === 'same',
    useBias: options.useBias ?? true,
    returnSequences: options.returnSequences ?? false,
    epsilon: options.epsilon ?? 1e-3,
    activation: options.activation ?? 'linear',
  };
}

/** As Keras names them: dense, dense_1, dense_2. */
function namesOf(layers: AnyLayer[]): string[] {
  const taken = new Set<string>();
  for (const { name } of layers) {
    if (name && taken.has(name)) fail('InvalidOption', `Two layers are named ${quote(name)}.`);
    if (name) taken.add(name);
  }
  const counts = new Map<string, number>();
  return layers.map(({ type, name }) => {
    if (name) return name;
    let count = counts.get(type) ?? 0;
    const candidate = () => (count ? `${type}_${count}` : type);
    while (taken.has(candidate())) count++;
    counts.set(type, count + 1);
    return candidate();
  });
}

export function buildNetwork(session: Session, network: Network, seed: number) {
  networkRule(network, 'create');
  if (!network.layers.length) fail('InvalidOption', 'create.layers is empty.');
  if (network.input.length > 7) fail('InvalidOption', 'create.input has more than 7 axes.');
  const layers = network.layers.map((entry) => (typeof entry === 'string' ? { type: entry } : entry) as AnyLayer);
  const names = namesOf(layers);
  const specs = layers.map((options, index) => specOf(options, names[index] as string));
  const { file, results } = session.buildNetwork([...network.input], specs, seed);
  // Dropout writes no operator, so two in a row meet on one tensor.
  const kept = new Map<string, number>();
  for (const [index, { rate }] of layers.entries()) {
    const tensor = results[index] as string;
    if (rate) kept.set(tensor, 1 - (1 - (kept.get(tensor) ?? 0)) * (1 - rate));
  }
  const dropout: Dropout[] = [...kept].map(([tensor, rate]) => ({ tensor, rate }));
  return { file, dropout: dropout.length ? dropout : undefined };
}
