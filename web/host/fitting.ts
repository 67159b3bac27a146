// The caller's side of `fit` and `fitDataset`.
import { transfer } from 'comlink';
import type { Transfers } from '../data/copies.js';
import type { PackedBatch } from '../data/pack.js';
import type { FitRequest } from '../engine/fit.js';
import type { Stream } from '../engine/job.js';
import { drive, type Work } from '../support/work.js';
import type { Batch } from '../types/data.js';
import type { FitOptions, History } from '../types/training.js';
import type { Connection } from './connection.js';
import { DatasetReader } from './dataset.js';
import { ProgressBar } from './progress.js';

type Samples = Batch | DatasetReader;

function validationOf({ validationData }: FitOptions): Samples | undefined {
  if (typeof validationData === 'function') return new DatasetReader(validationData);
  return validationData && { x: validationData[0], y: validationData[1], sampleWeight: validationData[2] };
}

export async function runFit(connection: Connection, training: Samples, options: FitOptions): Promise<History> {
  const { epochs, batchSize, shuffle, validationSplit, classWeight, earlyStopping, signal } = options;
  const sources = { training, validation: validationOf(options) };
  const prefixes = { training: '', validation: 'validation ' };

  function* pack(stream: Stream, transfers: Transfers): Work<PackedBatch | 'stream' | undefined> {
    const source = sources[stream];
    if (source instanceof DatasetReader) return 'stream';
    return source && (yield* connection.packBatch(source, transfers, prefixes[stream]));
  }

  function* request(transfers: Transfers): Work<FitRequest> {
    const data = {
      training: (yield* pack('training', transfers)) as FitRequest['training'],
      validation: yield* pack('validation', transfers),
    };
    return { ...data, epochs, batchSize, shuffle, validationSplit, classWeight, earlyStopping };
  }

  async function nextBatch(stream: Stream, spare?: ArrayBuffer[]): Promise<PackedBatch | undefined> {
    const batch = await (sources[stream] as DatasetReader).next();
    if (!batch) return undefined;
    const transfers = connection.inWorker ? Object.assign([], { spare }) : undefined;
    return transfer(await drive(connection.packBatch(batch, transfers, prefixes[stream])), transfers ?? []);
  }

  const { callbacks } = options;
  const bar = options.verbose ? new ProgressBar() : undefined;
  const hooks = {
    onBatchEnd: callbacks?.onBatchEnd?.bind(callbacks),
    onEpochEnd: callbacks?.onEpochEnd?.bind(callbacks),
    onProgress: bar?.show,
    onPrivacySpent: connection.onPrivacySpent,
    nextBatch,
  };
  try {
    return await connection.fit([request], { signal, hooks });
  } finally {
    bar?.close();
    for (const source of Object.values(sources)) if (source instanceof DatasetReader) source.close();
  }
}
