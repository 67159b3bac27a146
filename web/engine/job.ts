import type { PackedBatch } from '../data/pack.js';
import type { Importer } from '../files/kinds.js';
import type { PrivacySpent } from '../privacy/types.js';
import type { Logs } from '../types/training.js';

export type Stream = 'training' | 'validation';

/** Where a fit stands. `logs` are the epoch's means so far. */
export interface Progress {
  epoch: number;
  epochs: number;
  batch: number;
  /** Unknown in the first epoch of a data set. */
  batches?: number;
  logs: Logs;
  finished: boolean;
}

/** The caller's functions. From a worker, each returns a promise. */
export interface Hooks {
  onBatchEnd(batch: number, logs: Logs): unknown;
  onEpochEnd(epoch: number, logs: Logs): unknown;
  onProgress(progress: Progress): unknown;
  /** Not waited for. It keeps `privacySpent` true within callbacks and after `trainOnBatch`. */
  onPrivacySpent(spent?: PrivacySpent): unknown;
  learningRate(step: number): number | Promise<number>;
  /** Undefined ends an epoch; the call after that starts the next. */
  nextBatch(stream: Stream): Promise<PackedBatch | undefined>;
  readBeside(name: string): Promise<Uint8Array>;
  /** The host fetches and keeps the modules, and only the engine can always tell which one a file needs. */
  module(importer: Importer): Promise<WebAssembly.Module>;
}

/** What a call brings besides its data. */
export interface Job {
  signal?: AbortSignal;
  hooks?: Partial<Hooks>;
}
