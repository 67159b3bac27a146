// `#platform` is browser.ts or node.ts, as the bundler chooses. Both export the same functions.
import type { Endpoint } from 'comlink';

export type ModuleName = `${'' | 'onnx-'}${'simd' | 'relaxed'}${'' | '-shared'}`;

/** One of our workers, from outside. */
export interface Thread {
  endpoint: Endpoint;
  /** Rejects if it cannot start, or dies. */
  death: Promise<never>;
  /** Whether it keeps Node alive. It starts out doing so. */
  hold(held: boolean): void;
  terminate(): unknown;
}

/** A model's bytes, and a way to the files beside it. */
export interface Located {
  bytes: Uint8Array;
  readBeside?: (name: string) => Promise<Uint8Array>;
}

type Conforming<Platform extends typeof import('./browser.js')> = Platform;
export type NodePlatform = Conforming<typeof import('./node.js')>;
