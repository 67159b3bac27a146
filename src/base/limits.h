// Bounds past which a model is refused with LimitExceeded.
#pragma once

namespace wasmfit::limits {

/// A file may unpack to this many times its size, and this many bytes more.
constexpr int kExpansion = 256, kFreeExpansion = 1 << 24;
/// The same for an ONNX file's functions, which are parsed anew for each call.
constexpr int kInlining = 4;
/// Axes of a tensor in a file. Shapes hold a few more, for the ones that the compiler adds.
constexpr int kFileRank = 8;
/// Elements of one tensor: 1 GiB, so that byte offsets fit in 31 bits.
constexpr int kTensorElements = 1 << 28;
/// Nodes of a model once its loops are unrolled.
constexpr int kTracedNodes = 200'000;
/// Iterations of one loop, or steps of one recurrent layer.
constexpr int kLoopIterations = 10'000;
/// Subgraphs within subgraphs.
constexpr int kNesting = 16;
/// Work on constants while one graph is built, counted in elements written. Each stored element allows some more, for
/// transposing, packing and the like, so that the time and memory to load a file are bounded by its size.
constexpr double kFoldedElements = 1 << 26, kFoldedPerStoredElement = 32;
/// Multiply-adds and other operations in one sample's forward pass: some minutes of work.
constexpr double kSampleOperations = 4e12;

}  // namespace wasmfit::limits
