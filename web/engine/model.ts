// A session, and all that is known about it on the JavaScript side.

import type { Description, FilePort, Session } from '#native';
import { fail } from '../errors.js';
import { readLabelFile } from '../files/labels.js';
import { Ledger } from '../privacy/ledger.js';
import type { Work } from '../support/work.js';
import type { Compiled } from './compile.js';
import { dropoutOf, type Facts } from './facts.js';
import { Helpers } from './lanes.js';
import { Runner } from './runner.js';
import type { Runtime } from './runtime.js';

/** How the first file declared an input or output. A head or a checkpoint turns a quantised file into float32. */
export type Encoding = Pick<FilePort, 'typeName' | 'quantization'>;

/** An onert-micro checkpoint whose moments wait for a batch size, or for `compile`. */
export interface PendingImport {
  file: Uint8Array;
  batchSize?: number;
}

export class Model {
  readonly session: Session;
  readonly runner: Runner;
  readonly helpers: Helpers;
  readonly seed: number;
  readonly maxMemory: number | undefined;

  description: Description;
  inputEncodings: Encoding[];
  facts: Facts = {};
  #publishedLabels?: string[];
  /** The head was made by `replaceHead`, so by default only it trains. */
  newHead = false;

  compiled?: Compiled;
  ledger = new Ledger();
  /** Epochs finished, in all calls. With the seed, it decides the next shuffle. */
  epoch = 0;
  /** Of the last training call. */
  batchSize?: number;
  plannedBytes?: number;
  pendingImport?: PendingImport;
  /** Counts changes to the weights other than by training. */
  revision = 0;

  constructor({ session, memory, setup }: Runtime, seed: number, maxMemory: number | undefined) {
    this.session = session;
    this.runner = new Runner(session, memory);
    this.helpers = new Helpers(session, setup, memory);
    this.seed = seed;
    this.maxMemory = maxMemory;
    this.description = session.describe();
    this.inputEncodings = this.description.inputs.map(({ file: { typeName, quantization } }) => ({
      typeName,
      quantization,
    }));
    this.#adopt();
  }

  /** To be called after any change to the session. */
  refresh(): void {
    this.runner.forget();
    this.description = this.session.describe();
    this.#adopt();
  }

  #adopt(): void {
    const { inputs, documentation } = this.description;
    for (const [index, { file }] of inputs.entries()) Object.assign(file, this.inputEncodings[index]);
    this.#publishedLabels = readLabelFile(documentation.labelFile, this.classes);
  }

  /** Of the first output; negative if it has no class axis of a fixed extent. */
  get classes(): number {
    const [port] = this.description.outputs;
    return port?.file.shape[port.classAxis] ?? -1;
  }

  get labels(): readonly string[] | undefined {
    return this.facts.labels ?? this.#publishedLabels;
  }

  /** Labels go if they no longer fit: another tool may have changed the model since they were written. */
  setFacts({ labels, ...others }: Facts): void {
    this.runner.forget();
    this.session.setDropout(dropoutOf(others));
    this.facts = { labels: labels?.length === this.classes ? labels : undefined, ...others };
  }

  /** Comes before any work on several samples, whose bits depend on the number of threads. */
  *startHelpers(): Work<void> {
    const starting = this.helpers.start();
    if (!starting) return;
    // The next feed is planned for all lanes, even if this call is aborted while it waits.
    yield starting.then(() => this.runner.forget());
  }

  requireCompiled(doing: string): Compiled {
    return this.compiled ?? fail('InvalidState', `Call compile() before ${doing}(), and again after replaceHead().`);
  }
}
