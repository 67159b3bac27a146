// From a file's bytes, or a list of layers, to a model.
import type { NamedBytes } from '#native';
import { loadZipReader } from '#platform';
import { fail } from '../errors.js';
import { isCheckpoint } from '../files/container.js';
import { type Importer, importerOf, isZip } from '../files/kinds.js';
import { checkFileSize } from '../files/manifest.js';
import { readStored } from '../files/storage.js';
import { quote } from '../support/text.js';
import { type Work, wait } from '../support/work.js';
import type { Network } from '../types/model.js';
import { readCheckpoint, restoreCheckpoint } from './checkpoint.js';
import { readFacts } from './facts.js';
import { checkLabels } from './head.js';
import type { Hooks } from './job.js';
import { Model } from './model.js';
import { buildNetwork } from './network.js';
import { instantiate, type Runtime } from './runtime.js';

export interface OpenRequest {
  /** A string is a name in browser storage. */
  source: Uint8Array | string | { network: Network };
  threads: number;
  workerUrl: string;
  zipReaderUrl: string;
  external?: Map<string, Uint8Array>;
  seed?: number;
  maxMemory?: number;
  labels?: readonly string[];
}

export type OpenHooks = Pick<Hooks, 'module'> & Partial<Hooks>;

const randomSeed = (): number => crypto.getRandomValues(new Uint32Array(1))[0] as number;

function* readExternal(names: string[], { external }: OpenRequest, hooks: OpenHooks): Work<NamedBytes[]> {
  const files = [];
  for (const name of names) {
    const given = external?.get(name) ?? external?.get(name.replace(/^\.\//, ''));
    const bytes = given ?? (yield* wait(hooks.readBeside?.(name)));
    if (!bytes) {
      const remedy = `Load the model by URL or path, or pass externalData: { ${quote(name)}: bytes }.`;
      fail('InvalidModel', `The model keeps its weights in the file ${quote(name)}. ${remedy}`);
    }
    files.push({ name, bytes });
  }
  return files;
}

function nameClasses(model: Model, labels: readonly string[]): void {
  checkLabels(labels, 'labels');
  if (labels.length !== model.classes) {
    fail('InvalidOption', `There are ${labels.length} labels for ${Math.max(model.classes, 0)} classes.`);
  }
  model.facts.labels = [...labels];
}

function* start(importer: Importer, { threads, workerUrl }: OpenRequest, hooks: OpenHooks): Work<Runtime> {
  const module = yield* wait(hooks.module(importer));
  return yield* wait(instantiate({ module, threads, workerUrl }));
}

export function* openModel(request: OpenRequest, hooks: OpenHooks): Work<Model> {
  const { source, maxMemory } = request;
  let { labels } = request;
  const open = (runtime: Runtime, file: Uint8Array, external: NamedBytes[], seed: number) => {
    runtime.session.open(file, external, seed, maxMemory ?? 0);
    return new Model(runtime, seed, maxMemory);
  };
  const seed = request.seed ?? randomSeed();
  let model: Model;
  if (typeof source === 'object' && 'network' in source) {
    const runtime = yield* start('tflite', request, hooks);
    const { file, dropout } = buildNetwork(runtime.session, source.network, seed);
    model = open(runtime, file, [], seed);
    model.setFacts({ dropout });
    labels ??= source.network.labels;
  } else {
    const given = typeof source === 'string' ? yield* wait(readStored(source)) : source;
    checkFileSize(given.length, 'The file');
    if (isCheckpoint(given)) {
      const checkpoint = readCheckpoint(given);
      const runtime = yield* start(importerOf(checkpoint.model), request, hooks);
      // The stored seed is part of the run that is being resumed.
      model = open(runtime, checkpoint.model, [], checkpoint.state.seed);
      restoreCheckpoint(model, checkpoint);
    } else {
      const file = isZip(given) ? (yield* wait(loadZipReader(request.zipReaderUrl))).modelInZip(given) : given;
      const runtime = yield* start(importerOf(file), request, hooks);
      model = open(runtime, file, yield* readExternal(runtime.session.externalFiles(file), request, hooks), seed);
      model.setFacts(readFacts(model.session));
    }
  }
  if (labels) nameClasses(model, labels);
  return model;
}
