// HIP's calls for device memory and imported memory.
#pragma once
#include "objects.h"

namespace sim {

constexpr usize GAP = 1 << 17;  // left unused after each allocation, so an overrun cannot reach the next

struct MemoryHandle {
  int type;
  u64 handle, name, size;
};

struct BufferRange {
  u64 offset, size;
};

struct Import : Registered<Import> {
  Range mapping;
};

inline Status copy(void* to, const void* from, const void* on_device, usize size) {
  if (!Allocation::holding(on_device, size)) return fail(invalid_value, "the copy leaves its allocation");
  memcpy(to, from, size);
  return success;
}

EXPORT Status hipMalloc(void** address, usize size) {
  if (!(*address = host::map(size + GAP))) return no_memory();
  memset(*address, POISON, size);
  return Allocation::add(Allocation::device, *address, size) ? success : no_memory();
}

EXPORT Status hipFree(void* address) {
  Allocation* allocation =
      Allocation::find([=](const Allocation& each) { return each.range.start == address; });
  if (!allocation || allocation->origin == Allocation::module)
    return fail(invalid_value, "not an allocation");
  if (allocation->origin == Allocation::device) host::unmap(address, allocation->range.size + GAP);
  allocation->destroy();
  return success;
}

EXPORT Status hipMemcpyHtoD(void* to, const void* from, usize size) { return copy(to, from, to, size); }
EXPORT Status hipMemcpyDtoH(void* to, const void* from, usize size) { return copy(to, from, from, size); }

EXPORT Status hipMemsetD8(void* address, u8 byte, usize size) {
  if (!Allocation::holding(address, size)) return fail(invalid_value, "the fill leaves its allocation");
  memset(address, byte, size);
  return success;
}

// As with AMD's HIP, and unlike CUDA, the handle stays the caller's to close.
EXPORT Status hipImportExternalMemory(Import** import, const MemoryHandle* memory) {
  if (memory->type != host::SHARED_HANDLE_TYPE)
    return fail(invalid_value, "this system has no such handle type");
  void* start = host::map_shared(memory->handle, memory->size);
  if (!start) return fail(invalid_value, "the handle is not shared memory of that size");
  if (Status status = create(import)) return status;
  (*import)->mapping = {static_cast<u8*>(start), memory->size};
  return success;
}

EXPORT Status hipExternalMemoryGetMappedBuffer(void** address, Import* import, const BufferRange* buffer) {
  if (!Import::is_live(import)) return bad_handle();
  *address = import->mapping.start + buffer->offset;
  if (!import->mapping.holds(*address, buffer->size))
    return fail(invalid_value, "the buffer leaves the memory");
  return Allocation::add(Allocation::imported, *address, buffer->size) ? success : no_memory();
}

EXPORT Status hipDestroyExternalMemory(Import* import) {
  if (!Import::is_live(import)) return bad_handle();
  auto is_its_buffer = [=](const Allocation& each) { return import->mapping.holds(each.range.start, 1); };
  if (Allocation::find(is_its_buffer))
    return fail(illegal_state, "a buffer of this memory has not been freed");
  host::unmap_shared(import->mapping.start, import->mapping.size);
  import->destroy();
  return success;
}

}  // namespace sim
