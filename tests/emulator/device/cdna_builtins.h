// What kernels/arch/cdna.h and its users take from clang, beyond amd_builtins.h.
#if defined(__GFX9__)

namespace emulator {

template <int kCount>
using Words = unsigned __attribute__((ext_vector_type(kCount)));

// Null where the lane's offset is out of range. We do not know what hardware does with an access that is
// misaligned, partly in range, or out of range only by the wave's offset.
inline unsigned char* address_in(Words<4> descriptor, unsigned lane_offset, unsigned wave_offset,
                                 unsigned size) {
  if (lane_offset >= descriptor[2]) return nullptr;
  const unsigned long offset = static_cast<unsigned long>(lane_offset) + wave_offset;
  const unsigned long address = (static_cast<unsigned long>(descriptor[1]) << 32 | descriptor[0]) + offset;
  if (offset + size > descriptor[2] || address % size != 0) __builtin_trap();
  return reinterpret_cast<unsigned char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// These land at once, since the compiler places their waits.
template <class Value>
Value load(Words<4> descriptor, unsigned lane_offset, unsigned wave_offset, int /*policy*/) {
  const unsigned char* address = address_in(descriptor, lane_offset, wave_offset, sizeof(Value));
  return address != nullptr ? *reinterpret_cast<const Value*>(address) : Value{};
}

// Each is a group of its own, so that a wait counts loads.
inline void load_directly(void* to, Words<4> descriptor, unsigned lane_offset) {
  ask({Action::copy_async, to, address_in(descriptor, lane_offset, 0, 16), nullptr, 16});
  ask({Action::close_copy_group});
}

inline void load_word_directly(void* to, const float* word) {
  ask({Action::copy_async, to, word, nullptr, 4});
  ask({Action::close_copy_group});
}

template <class Value>
Value read_transposed(const unsigned char* shared) {
  Value column;
  note_access(shared, sizeof(Value), false);
  ask({Action::read_transposed, &column, shared});
  return column;
}

// ds_read_b64_tr_b8: each 16 lanes name 8 lines of 16 bytes, two lanes to a line, and each lane gets a
// column.
inline Words<2> read_bytes_transposed(const unsigned char* shared) {
  if (reinterpret_cast<unsigned long>(shared) % 8 != 0) __builtin_trap();
  note_access(shared, 8, false);
  const unsigned lane = machine->thread.x % 64;
  Words<2> column = {};
  for (unsigned line = 0; line < 8; ++line) {
    const unsigned place = shuffle(shared - __start_tt_shared, lane / 16 * 16 + 2 * line + lane / 8 % 2);
    column[line / 4] |= static_cast<unsigned>(__start_tt_shared[place + lane % 8]) << line % 4 * 8;
  }
  return column;
}

}  // namespace emulator

constexpr auto buffer_load_4 = emulator::load<unsigned>;
constexpr auto buffer_load_8 = emulator::load<emulator::Words<2>>;
constexpr auto buffer_load_16 = emulator::load<emulator::Words<4>>;

inline void buffer_store_16(emulator::Words<4> words, emulator::Words<4> descriptor, unsigned lane_offset,
                            unsigned wave_offset, int /*policy*/) {
  if (unsigned char* address = emulator::address_in(descriptor, lane_offset, wave_offset, sizeof(words)))
    *reinterpret_cast<emulator::Words<4>*>(address) = words;
}

inline void __builtin_amdgcn_s_waitcnt(int counts) {
  const int loads_left = (counts & 15) | (counts >> 14 & 3) << 4;
  const int shared_accesses_left = counts >> 8 & 15;
  emulator::ask({emulator::Action::wait_for_copy_groups, nullptr, nullptr, nullptr, loads_left});
  if (shared_accesses_left == 0) emulator::ask({emulator::Action::wait_for_shared_writes});
}

// Each byte of the selector picks one of the eight bytes, counting from the lowest of `low`.
inline unsigned __builtin_amdgcn_perm(unsigned high, unsigned low, unsigned selector) {
  if ((selector & 0xf8f8f8f8) != 0) __builtin_trap();
  const unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned word = 0;
  for (int shift = 0; shift < 32; shift += 8) word |= (bytes >> 8 * (selector >> shift & 7) & 0xff) << shift;
  return word;
}

inline unsigned long long __builtin_amdgcn_ballot_w64(bool vote) {
  unsigned long long votes;
  emulator::ask({emulator::Action::ballot, &votes, nullptr, nullptr, vote});
  return votes;
}

inline void __builtin_amdgcn_sched_barrier(int) {}
inline void __builtin_amdgcn_sched_group_barrier(int, int, int) {}
inline void __builtin_amdgcn_s_setprio(int) {}

#endif
