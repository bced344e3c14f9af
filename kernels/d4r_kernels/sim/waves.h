// Runs a launch. Every work-item has a stack of its own, and each host thread takes whole workgroups.
//
// The lanes of a wave take turns up to their next cross-lane instruction. A wave runs alone from
// one barrier to the next, in an order that changes every time: waves that advanced together would
// hide a missing barrier.
#pragma once
#include "instructions.h"
#include "objects.h"

namespace sim {

constexpr u32 MAX_ITEMS = 1024, MAX_THREADS = 8;
constexpr usize MAX_LDS = 64 << 10;

// A kernel's one argument. The ABIs pass every structure above 16 bytes alike, whatever its size.
struct Arguments {
  u8 bytes[256];
};

struct Launch {
  const char* name;
  SIM_ABI void (*entry)(Arguments);
  Dim3 grid, block;
  Arguments arguments;
};

inline struct {
  u32 threads = 1;
  u64 seed = 0;
  bool check_races = true;
} settings;

inline u64 matrix_instructions;

// What the threads of one launch share.
struct Run {
  const Launch& launch;
  u64 seed;
  u64 next_group;
  bool faulted;
};

struct Item {
  Position position;
  void* saved;  // the stack pointer, while another item runs
  Range stack;
  Instruction waiting_at;  // `none` once the kernel has returned
  bool returned;
};

// One host thread. It lies at the start of its own aligned region, ahead of its items' stacks, so
// code that runs on such a stack finds it from the stack pointer.
struct Worker {
  static constexpr usize REGION = 32 << 20;
  static constexpr usize STACK = 31040;  // not a multiple of 4096, or all stacks would share cache sets

  Item* current;
  u8 wave_mark;  // the running wave's number plus 1
  Range lds;
  Range recent[4];  // the allocations that were touched last
  u32 next_recent;
  Item* wave_end;
  void* scheduler;
  Run* run;
  u64 random, matrix_instructions;
  void* operands[WAVE];
  Item items[MAX_ITEMS];
  alignas(64) u8 lds_bytes[MAX_LDS];
  // For each LDS byte, the marks of the first waves to write and read it since the last barrier.
  alignas(64) u8 written_by[MAX_LDS], read_by[MAX_LDS];

  __attribute__((always_inline)) static Worker& running() {
    char on_stack;
    return *reinterpret_cast<Worker*>(usize(&on_stack) & ~(REGION - 1));
  }

  // Workers are kept for the life of the process. Only the pages that were touched cost memory.
  static Worker* numbered(u32 number) {
    static Worker* workers[MAX_THREADS];
    if (!workers[number])
      workers[number] =
          reinterpret_cast<Worker*>((usize(host::map(2 * REGION)) + REGION - 1) & ~(REGION - 1));
    return workers[number];
  }

  bool faulted() const { return __atomic_load_n(&run->faulted, __ATOMIC_RELAXED); }

  // Only a launch's first fault is reported.
  template <class... Values>
  void report(const char* pattern, Values... values) {
    if (__atomic_exchange_n(&run->faulted, true, __ATOMIC_RELAXED)) return;
    char what[sizeof last_error];
    fail(launch_failure, pattern, values...);
    memcpy(what, last_error, sizeof what);
    const Position& at = current->position;
    fail(launch_failure, "%s, block (%u, %u), wave %u, lane %u: %s", run->launch.name, at.group.x, at.group.y,
         wave_mark - 1u, at.lane, what);
  }

  // Called on an item's stack, which is never resumed.
  template <class... Values>
  [[noreturn]] __attribute__((noinline)) void fault(const char* pattern, Values... values) {
    report(pattern, values...);
    host::switch_stack(&current->saved, scheduler);
    __builtin_unreachable();
  }

  // Pass the turn to the wave's next lane, or to the scheduler after the last one.
  void yield_from(void** saved, Item* next) {
    while (next != wave_end && next->returned) next++;
    if (next != wave_end) current = next;
    host::switch_stack(saved, next != wave_end ? next->saved : scheduler);
  }

  void wait_at(Instruction instruction, void* own_operands) {
    current->waiting_at = instruction;
    operands[current->position.lane] = own_operands;
    yield_from(&current->saved, current + 1);
  }

  SIM_ABI static void start_item() {
    Worker& worker = running();
    worker.run->launch.entry(worker.run->launch.arguments);
    worker.current->returned = true;
    worker.wait_at(Instruction::none, nullptr);
  }

  // Returns true at a barrier, and false once the wave has ended or faulted.
  bool run_wave(u32 wave, u32 item_count) {
    Item* const first = items + wave * WAVE;
    wave_end = (wave + 1) * WAVE < item_count ? first + WAVE : items + item_count;
    wave_mark = u8(wave + 1);
    for (;;) {
      yield_from(&scheduler, first);
      if (faulted()) return false;
      const Instruction instruction = current->returned ? pending(first) : current->waiting_at;
      if (instruction == Instruction::none) return false;
      if (!converged(first, instruction)) return false;
      if (instruction == Instruction::barrier) return true;
      matrix_instructions += is_matrix(instruction);
      if (const char* problem = execute(instruction, operands)) {
        report("%s", problem);
        return false;
      }
    }
  }

  Instruction pending(const Item* item) const {
    while (item != wave_end && item->returned) item++;
    return item == wave_end ? Instruction::none : item->waiting_at;
  }

  // Lanes that have returned hold no barrier up, but they have no operands to give.
  bool converged(Item* first, Instruction instruction) {
    const bool needs_operands = instruction > Instruction::wave_barrier;
    bool together = !needs_operands || wave_end - first == WAVE;
    for (Item* item = first; together && item != wave_end; item++) {
      current = item;
      together = item->waiting_at == instruction || (item->returned && !needs_operands);
    }
    if (!together) report("%s", "the lanes of the wave do not reach a cross-lane instruction together");
    return together;
  }

  void start_group(u64 number, u32 item_count) {
    const Dim3 grid = run->launch.grid, block = run->launch.block;
    const Dim3 group = {u32(number % grid.x), u32(number / grid.x % grid.y), u32(number / grid.x / grid.y)};
    for (u32 i = 0; i < item_count; i++) {
      u8* const top = reinterpret_cast<u8*>(this) + REGION - i * STACK;
      void** const saved = reinterpret_cast<void**>(top) - host::SAVED_WORDS;
      saved[host::RESUME_WORD] = reinterpret_cast<void*>(start_item);
      const Dim3 item = {i % block.x, i / block.x % block.y, i / block.x / block.y};
      items[i] = {{item, group, i % WAVE}, saved, {top - STACK, STACK}, Instruction::none, false};
    }
    lds = {lds_bytes, 0};
    random = run->seed + number;
  }

  // A 64-bit congruential generator, stirred so that neighbouring seeds differ at once.
  u32 random_below(u32 limit) {
    random = (random ^ random >> 32) * 6364136223846793005ull + 1442695040888963407ull;
    return u32(random >> 33) % limit;
  }

  void run_group(u64 number) {
    const Dim3 block = run->launch.block;
    const u32 item_count = block.x * block.y * block.z;
    start_group(number, item_count);
    u32 waves[MAX_ITEMS / WAVE], count = (item_count + WAVE - 1) / WAVE;
    for (u32 wave = 0; wave < count; wave++) waves[wave] = wave;
    while (count && !faulted()) {
      memset(written_by, 0, lds.size);
      memset(read_by, 0, lds.size);
      // waves[0, waiting) have reached the barrier; waves[waiting, count) have yet to run.
      for (u32 waiting = 0; waiting < count && !faulted();) {
        u32& drawn = waves[waiting + random_below(count - waiting)];
        const u32 wave = drawn;
        const bool at_barrier = run_wave(wave, item_count);
        if (at_barrier) {
          drawn = waves[waiting];
          waves[waiting++] = wave;
        } else {
          drawn = waves[--count];
        }
      }
    }
  }

  static void* work(void* self) {
    Worker& worker = *static_cast<Worker*>(self);
    const Dim3 grid = worker.run->launch.grid;
    memset(worker.recent, 0, sizeof worker.recent);
    worker.matrix_instructions = 0;
    while (!worker.faulted()) {
      const u64 number = __atomic_fetch_add(&worker.run->next_group, 1, __ATOMIC_RELAXED);
      if (number >= u64(grid.x) * grid.y * grid.z) break;
      worker.run_group(number);
    }
    __atomic_fetch_add(&sim::matrix_instructions, worker.matrix_instructions, __ATOMIC_RELAXED);
    return nullptr;
  }
};

static_assert(sizeof(Worker) + MAX_ITEMS * Worker::STACK <= Worker::REGION && Worker::STACK % 64 == 0);

inline Status run_launch(const Launch& launch) {
  Run run = {launch, settings.seed++ << 32, 0, false};
  Worker* const own = Worker::numbered(0);
  if (!own) return no_memory();
  void* threads[MAX_THREADS] = {};
  // A thread that cannot start leaves its share to the others.
  for (u32 i = 1; i < settings.threads && i < launch.grid.x * launch.grid.y; i++) {
    if (Worker* helper = Worker::numbered(i)) {
      helper->run = &run;
      threads[i] = host::start_thread(Worker::work, helper);
    }
  }
  own->run = &run;
  Worker::work(own);
  for (void* thread : threads)
    if (thread) host::join_thread(thread);
  return run.faulted ? launch_failure : success;
}

}  // namespace sim
