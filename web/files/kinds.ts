// What a file's first bytes say about it.
import { decodeText } from '../support/text.js';

/** Each has wasm modules of its own. That for TFLite reads Circle too. */
export type Importer = 'tflite' | 'onnx';

export const isZip = (file: Uint8Array): boolean => decodeText(file.slice(0, 4)) === 'PK\x03\x04';

/** ONNX has no signature, so its importer also gets what is no model, and says what that is. */
export const importerOf = (model: Uint8Array): Importer =>
  ['TFL3', 'CIR0'].includes(decodeText(model.slice(4, 8))) ? 'tflite' : 'onnx';
