// A trainer's line to its engine: it packs data, keeps the snapshot fresh, and refuses calls that come at a bad time.

import { afterPendingEvents, zipReaderUrl } from '#platform';
import { packArray, type Transfers } from '../data/copies.js';
import { type PackedBatch, type PackedData, packData, packOptional } from '../data/pack.js';
import type { Calls, Link } from '../engine/engine.js';
import type { Hooks, Job } from '../engine/job.js';
import type { OpenRequest } from '../engine/open.js';
import type { Snapshot } from '../engine/snapshot.js';
import { fail, WasmfitError } from '../errors.js';
import { isStored } from '../files/storage.js';
import type { PrivacySpent } from '../privacy/types.js';
import { asBytes } from '../support/arrays.js';
import { drive, turnIfDue, unlessAborted, type Work } from '../support/work.js';
import type { Batch } from '../types/data.js';
import type { LoadOptions, Network, RuntimeInfo, Source } from '../types/model.js';
import { connect, type Plan, plan } from './setup.js';
import { likelyImporter, readSource } from './source.js';

type Parameters<Name extends keyof Calls> = Calls[Name]['parameters'];
type Result<Name extends keyof Calls> = Promise<Calls[Name]['result']>;
/** A call's parameters, with the work of packing it in place of the first if that is data. */
type Packing<Name extends keyof Calls> =
  | Parameters<Name>
  | (Parameters<Name> extends [infer Data, ...infer Rest] ? [(transfers: Transfers) => Work<Data>, ...Rest] : never);

/** Sends in the same run of code as it packs, so that a short call has read its data when it returns. */
function* packAndSend([first, ...rest]: unknown[], transfers: Transfers, send: (all: never) => void): Work<void> {
  send([typeof first === 'function' ? yield* first(transfers) : first, ...rest] as never);
}

const disposed = () => new WasmfitError('InvalidState', 'The trainer has been disposed. Load the model again.');

function* openRequest(
  source: OpenRequest['source'],
  { threads, workerUrl }: Plan,
  options: LoadOptions,
  transfers: Transfers,
): Work<OpenRequest> {
  const { externalData = {}, seed, maxMemory, labels } = options;
  const external = new Map<string, Uint8Array>();
  for (const [name, bytes] of externalData instanceof Map ? externalData : Object.entries(externalData)) {
    external.set(name, yield* packArray(asBytes(bytes, name), transfers));
  }
  return {
    source: source instanceof Uint8Array ? yield* packArray(source, transfers) : source,
    threads,
    workerUrl,
    zipReaderUrl: zipReaderUrl(options.assetsUrl),
    external,
    seed: seed === undefined ? undefined : (seed ^ Math.floor(seed / 2 ** 32)) >>> 0,
    maxMemory: maxMemory === Infinity ? undefined : maxMemory,
    labels,
  };
}

export class Connection {
  readonly runtime: RuntimeInfo;
  snapshot: Snapshot;
  readonly inWorker: boolean;
  /** The caller's function, which stays on this side. */
  learningRate?: Hooks['learningRate'];
  #link?: Link;
  #closing?: Promise<unknown>;
  /** Calls that the engine has yet to answer. */
  #busy = 0;
  /** Later calls wait here while an earlier one is still packing its data, or is changing the snapshot. */
  #gate?: Promise<unknown>;
  #fit?: AbortController;
  #abandoned = false;

  private constructor(link: Link, { build, threads, worker }: Plan, snapshot: Snapshot) {
    this.#link = link;
    this.runtime = { build, threads };
    this.inWorker = worker;
    this.snapshot = snapshot;
  }

  /** The model, the wasm and the worker all load at once. */
  static async open(given: { source: Source } | { network: Network }, options: LoadOptions): Promise<Connection> {
    const { signal } = options;
    signal?.throwIfAborted();
    const chosen = plan(options);
    const linking = connect(chosen);
    try {
      const reading = 'source' in given && !isStored(given.source) ? readSource(given.source, options) : undefined;
      const likely = 'source' in given ? likelyImporter(given.source) : 'tflite';
      const [link, located] = await unlessAborted(
        Promise.all([linking, reading, likely && chosen.module(likely)]),
        signal,
      );
      const source = located?.bytes ?? ('source' in given ? (given.source as string) : given);
      const transfers = chosen.worker ? [] : undefined;
      const request = await drive(openRequest(source, chosen, options, transfers), signal);
      const job = { signal, hooks: { module: chosen.module, readBeside: located?.readBeside } };
      await unlessAborted(link.call('open', [request], job, transfers), signal);
      return new Connection(link, chosen, await link.call('snapshot', []));
    } catch (error) {
      await linking.then((link) => link.call('dispose', [])).catch(() => {});
      throw error;
    }
  }

  readonly onPrivacySpent = (spent?: PrivacySpent): void => {
    this.snapshot.privacySpent = spent;
  };

  requireOpen(): Link {
    if (!this.#link) throw disposed();
    return this.#link;
  }

  requireNoFit(doing: string): void {
    this.requireOpen();
    if (this.#fit) fail('InvalidState', `Cannot call ${doing} while a fit is running. Await that fit, or abort it.`);
  }

  #closeGateUntil(done: Promise<unknown>): void {
    const open = () => {
      this.#gate = undefined;
      if (this.#abandoned) this.closeWhenIdle();
    };
    this.#gate = done.then(open, open);
  }

  async call<Name extends keyof Calls>(name: Name, packing: Packing<Name>, job: Job = {}): Result<Name> {
    while (this.#gate) await this.#gate;
    this.requireOpen();
    // Data is copied only if it has to cross to a worker or to wait its turn.
    const transfers = this.inWorker || this.#busy > 0 ? [] : undefined;
    let reply: Result<Name> | undefined;
    const send = (parameters: Parameters<Name>) => {
      const hooks = job.hooks && { ...job.hooks, learningRate: this.learningRate };
      reply = this.requireOpen().call(name, parameters, { signal: job.signal, hooks }, transfers);
    };
    this.#busy++;
    try {
      const sent = drive(packAndSend(packing, transfers, send), job.signal);
      if (!reply) {
        this.#closeGateUntil(sent);
        await sent;
      }
      return await (reply as Result<Name>);
    } finally {
      this.#busy--;
      if (this.#abandoned) this.closeWhenIdle();
      const turn = this.inWorker ? undefined : turnIfDue();
      if (turn) await turn;
    }
  }

  /** A call after which the trainer's properties differ. */
  async change<Name extends keyof Calls>(name: Name, parameters: Parameters<Name>, done?: () => void): Promise<void> {
    this.requireNoFit(name);
    if (typeof parameters[0] === 'function') fail('InvalidOption', `${name} does not take a function.`);
    while (this.#gate) await this.#gate;
    const changed = this.call(name, parameters).then(() => {
      done?.();
      return this.#refresh();
    });
    this.#closeGateUntil(changed);
    await this.#gate;
    return changed;
  }

  async #refresh(): Promise<void> {
    const snapshot = await this.#link?.call('snapshot', []);
    if (snapshot && this.#link) this.snapshot = snapshot;
  }

  /** Only one runs at a time. It ends early if the job's signal aborts or the trainer is disposed. */
  async fit(packing: Packing<'fit'>, { signal, hooks }: Job): Result<'fit'> {
    this.requireNoFit('fit');
    signal?.throwIfAborted();
    const controller = new AbortController();
    const abort = () => controller.abort(signal?.reason);
    signal?.addEventListener('abort', abort);
    this.#fit = controller;
    try {
      return await this.call('fit', packing, { signal: controller.signal, hooks });
    } finally {
      signal?.removeEventListener('abort', abort);
      this.#fit = undefined;
      await this.#refresh().catch(() => {});
    }
  }

  /** Calls that the engine already has, such as a save, finish first. */
  close(): Promise<unknown> {
    const link = this.#link;
    if (link) {
      const { inputs, outputs, layers, labels, losses, privacySpent } = this.snapshot;
      // The lazy summary would keep the model's memory alive.
      this.snapshot = { inputs, outputs, layers, labels, losses, privacySpent, summary: '' };
      this.#link = undefined;
      this.#fit?.abort(disposed());
      this.#closing = link.call('dispose', []).catch(() => {});
    }
    return this.#closing as Promise<unknown>;
  }

  /** For a trainer that nobody holds any more, though a call of its may still be running. */
  closeWhenIdle(): void {
    this.#abandoned = true;
    // Calls that waited for a change are about to start.
    afterPendingEvents(() => this.#busy || this.#gate || this.close());
  }

  packInputs(x: unknown, what: string, transfers: Transfers): Work<PackedData> {
    const { inputs } = this.snapshot;
    return packData(x, what, inputs, inputs.length, transfers);
  }

  *packBatch({ x, y, sampleWeight }: Batch, transfers: Transfers, prefix = ''): Work<PackedBatch> {
    const { outputs, losses } = this.snapshot;
    return {
      x: yield* this.packInputs(x, `${prefix}x`, transfers),
      y: yield* packData(y, `${prefix}y`, outputs, losses, transfers),
      sampleWeight: yield* packOptional(sampleWeight, 'sampleWeight', transfers),
    };
  }
}
