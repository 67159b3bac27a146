// One model next to its wasm instance, in the caller's thread or in a worker. Calls take turns.
import { coded, fail } from '../errors.js';
import { drive, type Work, wait } from '../support/work.js';
import type { Job } from './job.js';

import type { Model } from './model.js';
import { type OpenHooks, type OpenRequest, openModel } from './open.js';
import { operations, trainingOperations } from './operations.js';

type Outcome<T> = T extends Work<infer Result> ? Result : T;
type Signature<F, Leading extends unknown[]> = F extends (...all: [...Leading, ...infer Own]) => infer Result
  ? { parameters: Own; result: Outcome<Result> }
  : never;

export type Calls = {
  open: { parameters: [OpenRequest]; result: unknown };
  dispose: { parameters: []; result: unknown };
} & { [Name in keyof typeof operations]: Signature<(typeof operations)[Name], [Model]> } & {
  [Name in keyof typeof trainingOperations]: Signature<(typeof trainingOperations)[Name], [Model, never]>;
};

/** An engine, wherever it runs. */
export interface Link {
  call<Name extends keyof Calls>(
    name: Name,
    parameters: Calls[Name]['parameters'],
    job?: Job,
    transfers?: ArrayBuffer[],
  ): Promise<Calls[Name]['result']>;
}

type Operation = (...parameters: unknown[]) => unknown;

export class Engine implements Link {
  #model?: Model;
  /** Settles when the last call in line has finished. */
  #line?: Promise<void>;

  async call<Name extends keyof Calls>(name: Name, parameters: Calls[Name]['parameters'], job: Job = {}) {
    const work = this.#perform(name, parameters, job) as Work<Calls[Name]['result']>;
    const ahead = this.#line;
    // A fit stays out of the line, and lets it move at each pause.
    if (name === 'fit') {
      if (ahead) await ahead;
      return drive(work, job.signal, () => this.#line);
    }
    let leave = () => {};
    const place = new Promise<void>((resolve) => {
      leave = resolve;
    });
    this.#line = place;
    try {
      if (ahead) await ahead;
      return await drive(work, job.signal);
    } finally {
      if (this.#line === place) this.#line = undefined;
      leave();
    }
  }

  *#perform(name: keyof Calls, parameters: unknown[], { hooks = {} }: Job): Work<unknown> {
    if (name === 'open') return yield* this.#open(parameters[0] as OpenRequest, hooks as OpenHooks);
    if (name === 'dispose') return yield* wait(this.#dispose());
    const model = this.#model ?? fail('InvalidState', 'The trainer has been disposed.');
    try {
      const result =
        name === 'fit' || name === 'trainOnBatch'
          ? (trainingOperations[name] as Operation)(model, hooks, ...parameters)
          : (operations[name] as Operation)(model, ...parameters);
      return (result as Work<unknown> | undefined)?.next ? yield* result as Work<unknown> : result;
    } catch (error) {
      const outOfMemory = error instanceof RangeError && /allocation failed/i.test(error.message);
      throw outOfMemory ? coded(error, 'LimitExceeded', `Out of memory in ${name}`) : error;
    }
  }

  *#open(request: OpenRequest, hooks: OpenHooks): Work<void> {
    this.#model = yield* openModel(request, hooks);
    if (this.#model.compiled) yield* this.#model.startHelpers();
  }

  /** The instance goes as a whole, so nothing in it needs deleting. */
  async #dispose(): Promise<void> {
    const helpers = this.#model?.helpers;
    this.#model = undefined;
    await helpers?.stop();
  }
}
