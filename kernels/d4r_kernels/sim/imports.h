// The functions that twins call. The compiler's sanitizer passes put a check before every access.
#pragma once
#include "waves.h"

extern "C" {

SIM_ABI void d4r_sim_execute(sim::Instruction instruction, void* operands) {
  sim::Worker::running().wait_at(instruction, operands);
}

SIM_ABI const sim::Position* d4r_sim_position() { return &sim::Worker::running().current->position; }

// One instruction serves the whole wave, so only its first lane counts.
SIM_ABI void d4r_sim_count_dot() {
  sim::Worker& worker = sim::Worker::running();
  worker.matrix_instructions += worker.current->position.lane == 0;
}

SIM_ABI void* d4r_sim_lds(sim::usize size) {
  sim::Worker& worker = sim::Worker::running();
  if (size > sim::MAX_LDS || (worker.lds.size && size != worker.lds.size))
    worker.fault("%s", "a kernel must declare its LDS as one object of at most 64 KiB");
  if (!worker.lds.size) {
    worker.lds.size = size;
    memset(worker.lds_bytes, sim::POISON, size);
    memset(worker.written_by, 0, size);
    memset(worker.read_by, 0, size);
  }
  return worker.lds_bytes;
}

}  // extern "C"

namespace sim {

enum Access { load, store };
constexpr const char* VERBS[] = {"reads", "writes"};

// Waves run one at a time, so a mark that is not ours was left by another wave since the last
// barrier. That makes the check exact: it does not depend on the order in which the waves ran.
template <Access ACCESS, usize SIZE>
inline void check_race(Worker& worker, usize offset) {
  using Marks = Vector<u8, SIZE>;
  const Marks own = worker.wave_mark;
  const Marks writer = read<Marks>(worker.written_by + offset), reader = read<Marks>(worker.read_by + offset);
  const Marks other_writer = writer == own ? Marks(0) : writer;
  Marks other_reader = 0;  // any number of waves may read
  if (ACCESS == store) other_reader = reader == own ? Marks(0) : reader;
  if (__builtin_reduce_or(other_writer | other_reader)) {
    const u8 wrote = __builtin_reduce_max(other_writer);
    worker.fault("LDS race: it %s offset %u, which wave %u %s, with no barrier in between", VERBS[ACCESS],
                 u32(offset), (wrote ? wrote : __builtin_reduce_max(other_reader)) - 1u, VERBS[wrote != 0]);
  }
  Marks marks = own;
  if (ACCESS == load) marks = reader == 0 ? own : reader;
  __builtin_memcpy((ACCESS == store ? worker.written_by : worker.read_by) + offset, &marks, SIZE);
}

__attribute__((noinline)) inline void look_up(Worker& worker, Access access, const void* address,
                                              usize size) {
  if (const Allocation* allocation = Allocation::holding(address, size)) {
    worker.recent[worker.next_recent++ % 4] = allocation->range;
    return;
  }
  constexpr usize NEAR = 1 << 16;
  auto is_near = [=](const Range& range) {
    return Range{range.start - NEAR, range.size + 2 * NEAR}.holds(address, 0);
  };
  auto offset_in = [=](const Range& range) { return int(static_cast<const u8*>(address) - range.start); };
  if (is_near(worker.lds))
    worker.fault("it %s %u bytes at offset %d of %u bytes of LDS", VERBS[access], u32(size),
                 offset_in(worker.lds), u32(worker.lds.size));
  if (const Allocation* near = Allocation::find([&](const Allocation& each) { return is_near(each.range); }))
    worker.fault("it %s %u bytes at offset %d of an allocation of %u bytes", VERBS[access], u32(size),
                 offset_in(near->range), u32(near->range.size));
  worker.fault("it %s %u bytes at %p, outside every allocation", VERBS[access], u32(size), address);
}

// Checks `size` bytes, a multiple of UNIT.
template <Access ACCESS, usize UNIT>
__attribute__((always_inline)) inline void check(const void* address, usize size) {
  Worker& worker = Worker::running();
  if (worker.current->stack.holds(address, size)) return;
  if (worker.lds.holds(address, size)) {
    const usize offset = static_cast<const u8*>(address) - worker.lds_bytes;
    for (usize done = 0; settings.check_races && done < size; done += UNIT)
      check_race<ACCESS, UNIT>(worker, offset + done);
    return;
  }
  for (const Range& range : worker.recent)
    if (range.holds(address, size)) return;
  look_up(worker, ACCESS, address, size);
}

template <Access ACCESS, usize SIZE>
SIM_ABI void check_fixed(const void* address) {
  check<ACCESS, SIZE>(address, SIZE);
}

template <Access ACCESS>
SIM_ABI void check_any(const void* address, usize size) {
  if (size % 16 == 0)
    check<ACCESS, 16>(address, size);
  else
    check<ACCESS, 1>(address, size);
}

SIM_ABI inline void* checked_move(void* to, const void* from, usize size) {
  check_any<load>(from, size);
  check_any<store>(to, size);
  return memmove(to, from, size);
}

SIM_ABI inline void* checked_fill(void* to, int byte, usize size) {
  check_any<store>(to, size);
  return memset(to, byte, size);
}

// The start of what the compiler records about a checked access.
struct AccessSite {
  const char* file;
  u32 line;
};

SIM_ABI inline void misaligned(const AccessSite* site, const void* address) {
  Worker::running().fault("%s:%u uses the misaligned address %p", site->file, site->line, address);
}

SIM_ABI inline void trapped() { Worker::running().fault("%s", "the kernel trapped"); }
SIM_ABI inline void nothing() {}

// The address of a function that twins may call, or 0.
inline usize imported(const char* name) {
  const struct {
    const char* name;
    usize address;
  } table[] = {
      {"d4r_sim_execute", usize(d4r_sim_execute)},
      {"d4r_sim_position", usize(d4r_sim_position)},
      {"d4r_sim_count_dot", usize(d4r_sim_count_dot)},
      {"d4r_sim_lds", usize(d4r_sim_lds)},
      {"d4r_sim_trap", usize(trapped)},
      {"memcpy", usize(checked_move)},
      {"memmove", usize(checked_move)},
      {"memset", usize(checked_fill)},
      {"__asan_load1_noabort", usize(check_fixed<load, 1>)},
      {"__asan_load2_noabort", usize(check_fixed<load, 2>)},
      {"__asan_load4_noabort", usize(check_fixed<load, 4>)},
      {"__asan_load8_noabort", usize(check_fixed<load, 8>)},
      {"__asan_load16_noabort", usize(check_fixed<load, 16>)},
      {"__asan_loadN_noabort", usize(check_any<load>)},
      {"__asan_store1_noabort", usize(check_fixed<store, 1>)},
      {"__asan_store2_noabort", usize(check_fixed<store, 2>)},
      {"__asan_store4_noabort", usize(check_fixed<store, 4>)},
      {"__asan_store8_noabort", usize(check_fixed<store, 8>)},
      {"__asan_store16_noabort", usize(check_fixed<store, 16>)},
      {"__asan_storeN_noabort", usize(check_any<store>)},
      {"__asan_handle_no_return", usize(nothing)},
      {"__ubsan_handle_alignment_assumption_abort", usize(misaligned)},
      {"__ubsan_handle_type_mismatch_v1_abort", usize(misaligned)},
  };
  for (const auto& row : table)
    if (strcmp(row.name, name) == 0) return row.address;
  return 0;
}

}  // namespace sim
