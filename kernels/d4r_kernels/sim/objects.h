// HIP's status codes, and the register of everything that a caller holds a handle to.
#pragma once
#include "host.h"

namespace sim {

enum Status {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_configuration = 9,
  no_device = 100,
  invalid_image = 200,
  no_binary_for_gpu = 209,
  invalid_handle = 400,
  illegal_state = 401,
  not_found = 500,
  not_ready = 600,
  launch_failure = 719,
  stream_capture_unsupported = 900,
};

// What hipGetErrorString says: the particulars of the latest failure.
inline char last_error[512];

__attribute__((format(printf, 2, 3))) inline Status fail(Status status, const char* pattern, ...) {
  __builtin_va_list values;
  __builtin_va_start(values, pattern);
  host::format(last_error, sizeof last_error, pattern, values);
  __builtin_va_end(values);
  return status;
}

inline Status bad_handle() { return fail(invalid_handle, "the handle is not a live object of that type"); }
inline Status no_memory() { return fail(out_of_memory, "the host is out of memory"); }

inline u64 live_objects;

// The live objects of one type. A handle is an object's address, and is looked up before any use.
template <class T>
struct Registered {
  static inline T* first;
  T* next;

  static T* create() {
    T* object = static_cast<T*>(calloc(1, sizeof(T)));
    if (!object) return nullptr;
    object->next = first;
    first = object;
    live_objects++;
    return object;
  }

  template <class Test>
  static T* find(Test test) {
    T* object = first;
    while (object && !test(*object)) object = object->next;
    return object;
  }

  static bool is_live(const T* handle) {
    return find([=](const T& object) { return &object == handle; });
  }

  void destroy() {
    T** link = &first;
    while (*link != this) link = &(*link)->next;
    *link = next;
    live_objects--;
    free(this);
  }
};

template <class T>
Status create(T** handle) {
  *handle = T::create();
  return *handle ? success : no_memory();
}

struct Range {
  u8* start;
  usize size;

  bool holds(const void* address, usize length) const {
    const usize offset = usize(address) - usize(start);
    return offset <= size && length <= size - offset;
  }
};

// Memory that kernels and copies may touch.
struct Allocation : Registered<Allocation> {
  enum Origin { device, imported, module } origin;
  Range range;

  static Allocation* add(Origin origin, void* start, usize size) {
    Allocation* allocation = create();
    if (!allocation) return nullptr;
    allocation->origin = origin;
    allocation->range = {static_cast<u8*>(start), size};
    return allocation;
  }

  static Allocation* holding(const void* address, usize length) {
    return find([=](const Allocation& allocation) { return allocation.range.holds(address, length); });
  }
};

// A NaN as e4m3, f16 and f32 alike, so that reading what was never written spoils the result.
constexpr u8 POISON = 0xFF;

}  // namespace sim
