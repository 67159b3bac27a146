// The envelope of a checkpoint: a signature, a version and a checksum before a safetensors file.
import { fail } from '../errors.js';
import { decodeText, encodeText } from '../support/text.js';
import { readSafetensors, type Safetensors, writeSafetensors } from './safetensors.js';

const SIGNATURE = 'WFITCKPT';
const VERSION = 1;
const VERSION_AT = 8;
const CHECKSUM_AT = 12;
const BODY_AT = 16;

/** The CRC of zip and PNG. `crypto.subtle` is missing on plain HTTP pages. */
function crc32(bytes: Uint8Array): number {
  const table = new Int32Array(256).map((_, byte) => {
    let crc = byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
    return crc;
  });
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ (table[(crc ^ (bytes[i] as number)) & 255] as number);
  return ~crc >>> 0;
}

export const isCheckpoint = (file: Uint8Array): boolean => decodeText(file.slice(0, VERSION_AT)) === SIGNATURE;

export function sealCheckpoint(contents: Safetensors): Uint8Array<ArrayBuffer> {
  const file = writeSafetensors(contents, BODY_AT);
  const view = new DataView(file.buffer);
  file.set(encodeText(SIGNATURE));
  view.setUint32(VERSION_AT, VERSION, true);
  view.setUint32(CHECKSUM_AT, crc32(file.subarray(BODY_AT)), true);
  return file;
}

export function openCheckpoint(file: Uint8Array): Safetensors {
  const damaged = () => fail('InvalidModel', 'The checkpoint is truncated or damaged: its checksum does not match.');
  if (file.length < BODY_AT) damaged();
  const view = new DataView(file.buffer, file.byteOffset);
  const version = view.getUint32(VERSION_AT, true);
  if (version !== VERSION) {
    fail('InvalidModel', `The checkpoint has version ${version}, and this wasmfit reads ${VERSION}. Update wasmfit.`);
  }
  const body = file.subarray(BODY_AT);
  if (crc32(body) !== view.getUint32(CHECKSUM_AT, true)) damaged();
  return readSafetensors(body);
}
