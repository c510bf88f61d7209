// What a kernel built for the host shares with the emulator that runs it. It is joined to the kernel's
// text, so it includes nothing.
#ifndef TILETUNE_EMULATOR_MACHINE_H
#define TILETUNE_EMULATOR_MACHINE_H

namespace emulator {

enum class Unit { mfma, wmma_rdna3, wmma_rdna4, mma_sync };

// Numbered as DataType is.
enum class Element { f32, f16, bf16, i8, i32, e4m3, e5m2, e4m3fnuz, e5m2fnuz };

struct MatrixOp {
  Unit unit;
  int m;
  int n;
  int k;
  Element a;
  Element b;
  bool flushes_f16_subnormals = false;
};

enum class Action {
  // These wait for the whole block or wave.
  barrier,
  shuffle,
  ballot,
  multiply,
  load_matrices,
  load_matrices_transposed,
  read_transposed,
  // A lane does these alone.
  copy_async,
  close_copy_group,
  wait_for_copy_groups,
  note_read,
  note_write,
  wait_for_shared_writes
};

struct Request {
  Action action;
  void* result;
  const void* a;
  const void* b;
  int number;  // A lane, a size in bytes or a count of groups.
  MatrixOp op;
};

struct Index3 {
  unsigned x, y, z;
};

struct Machine {
  Index3 thread;
  Index3 block_size;
  Index3 block;
  Index3 grid;
  unsigned char* dynamic_shared;
  bool counts_banks;
  void (*serve)(Machine* machine, const Request* request);
};

// A module exports one of these as `emulated_module`.
struct Module {
  void (*run_lane)(Machine* machine, const void* params);
  unsigned long params_bytes;  // 0 for a user's kernel, whose `params` are pointers to its arguments.
  int wave_size;
  unsigned char* shared_begin;
  unsigned char* shared_end;
};

}  // namespace emulator

#endif
