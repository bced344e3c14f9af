// All that the simulator needs of the operating system and the processor.
//
// The functions are declared here, and no header or C runtime is built: the library compiles in
// about a second, for any of its platforms, on any of them.
#pragma once
#include "contract.h"

#ifdef _WIN32
#define EXPORT extern "C" __declspec(dllexport)
#else
#define EXPORT extern "C" __attribute__((visibility("default")))
#endif

extern "C" {
void* calloc(sim::usize, sim::usize);
void free(void*);
void* memcpy(void*, const void*, sim::usize);
void* memmove(void*, const void*, sim::usize);
void* memset(void*, int, sim::usize);
int memcmp(const void*, const void*, sim::usize);
int strcmp(const char*, const char*);
int strncmp(const char*, const char*, sim::usize);
sim::usize strlen(const char*);
}

namespace sim::host {

using Job = void* (*)(void*);

#ifdef _WIN32

extern "C" {
int _fltused;  // the linker asks for it wherever floats are used
int _vsnprintf(char*, usize, const char*, __builtin_va_list);
void* VirtualAlloc(void*, usize, u32, u32);
int VirtualFree(void*, usize, u32);
int VirtualProtect(void*, usize, u32, u32*);
void* MapViewOfFile(void*, u32, u32, u32, usize);
int UnmapViewOfFile(void*);
void* CreateThread(void*, usize, Job, void*, u32, u32*);
u32 WaitForSingleObject(void*, u32);
int CloseHandle(void*);
int QueryPerformanceCounter(long long*);
int QueryPerformanceFrequency(long long*);
}

constexpr int SHARED_HANDLE_TYPE = 2;  // hipExternalMemoryHandleTypeOpaqueWin32
constexpr u32 COMMIT_AND_RESERVE = 0x3000, RELEASE = 0x8000, READ_WRITE = 4, READ_EXECUTE = 0x20;
constexpr u32 MAP_READ_WRITE = 6, FOREVER = ~0u;

inline void* map(usize size) { return VirtualAlloc(nullptr, size, COMMIT_AND_RESERVE, READ_WRITE); }
inline void unmap(void* start, usize) { VirtualFree(start, 0, RELEASE); }

inline bool make_executable(void* start, usize size) {
  u32 before;
  return VirtualProtect(start, size, READ_EXECUTE, &before);
}

inline void* map_shared(u64 handle, usize size) {
  return MapViewOfFile(reinterpret_cast<void*>(handle), MAP_READ_WRITE, 0, 0, size);
}

inline void unmap_shared(void* start, usize) { UnmapViewOfFile(start); }

inline void* start_thread(Job job, void* argument) {
  return CreateThread(nullptr, 0, job, argument, 0, nullptr);
}

inline void join_thread(void* thread) {
  WaitForSingleObject(thread, FOREVER);
  CloseHandle(thread);
}

inline double milliseconds() {
  long long ticks, per_second;
  QueryPerformanceCounter(&ticks);
  QueryPerformanceFrequency(&per_second);
  return 1e3 * double(ticks) / double(per_second);
}

inline void format(char* text, usize size, const char* pattern, __builtin_va_list values) {
  _vsnprintf(text, size - 1, pattern, values);
  text[size - 1] = 0;
}

#else

struct Timespec {
  long seconds, nanoseconds;
};

extern "C" {
int vsnprintf(char*, usize, const char*, __builtin_va_list);
void* mmap(void*, usize, int, int, int, long);
int munmap(void*, usize);
int mprotect(void*, usize, int);
long lseek(int, long, int);
int pthread_create(void**, const void*, Job, void*);
int pthread_join(void*, void**);
int clock_gettime(int, Timespec*);
}

constexpr int SHARED_HANDLE_TYPE = 1;  // hipExternalMemoryHandleTypeOpaqueFd
constexpr int READ_WRITE = 3, READ_EXECUTE = 5, SHARED = 1, PRIVATE_ANONYMOUS = 0x22, FROM_END = 2,
              MONOTONIC = 1;

inline void* or_null(void* mapped) { return mapped == reinterpret_cast<void*>(-1) ? nullptr : mapped; }
inline void* map(usize size) { return or_null(mmap(nullptr, size, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0)); }
inline void unmap(void* start, usize size) { munmap(start, size); }
inline bool make_executable(void* start, usize size) { return mprotect(start, size, READ_EXECUTE) == 0; }

inline void* map_shared(u64 handle, usize size) {
  // mmap accepts a size beyond the file's end, and the first access there would be a SIGBUS.
  if (lseek(int(handle), 0, FROM_END) < long(size)) return nullptr;
  return or_null(mmap(nullptr, size, READ_WRITE, SHARED, int(handle), 0));
}

inline void unmap_shared(void* start, usize size) { munmap(start, size); }

inline void* start_thread(Job job, void* argument) {
  void* thread;
  return pthread_create(&thread, nullptr, job, argument) == 0 ? thread : nullptr;
}

inline void join_thread(void* thread) { pthread_join(thread, nullptr); }

inline double milliseconds() {
  Timespec now;
  clock_gettime(MONOTONIC, &now);
  return 1e3 * double(now.seconds) + 1e-6 * double(now.nanoseconds);
}

inline void format(char* text, usize size, const char* pattern, __builtin_va_list values) {
  vsnprintf(text, size, pattern, values);
}

#endif

// switch_stack(&from, to) suspends the running code and resumes the code that was saved in `to`.
// A new stack holds SAVED_WORDS words, with the address to start at in word RESUME_WORD.
#ifdef __x86_64__

constexpr u16 ELF_MACHINE = 62;
constexpr u32 RELOCATION_RELATIVE = 8;
constexpr usize SAVED_WORDS = 8, RESUME_WORD = 6;

__attribute__((naked, noinline)) SIM_ABI inline void switch_stack(void**, void*) {
  asm("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
      "mov %rsp, (%rdi); mov %rsi, %rsp\n"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}

// Everything else is compiled for x86-64-v3, which has the f16 conversions.
__attribute__((target("arch=x86-64"), always_inline)) inline bool processor_will_do() {
  constexpr u32 FMA_AVX_F16C = 1 << 12 | 1 << 28 | 1 << 29, AVX2_BMI2 = 1 << 5 | 1 << 8;
  u32 unused_a, unused_b, unused_c, unused_d, basic, extended;
  asm("cpuid" : "=a"(unused_a), "=b"(unused_b), "=c"(basic), "=d"(unused_d) : "a"(1), "c"(0));
  asm("cpuid" : "=a"(unused_a), "=b"(extended), "=c"(unused_c), "=d"(unused_d) : "a"(7), "c"(0));
  return (basic & FMA_AVX_F16C) == FMA_AVX_F16C && (extended & AVX2_BMI2) == AVX2_BMI2;
}
#define SIM_ANY_PROCESSOR __attribute__((target("arch=x86-64")))

#else

constexpr u16 ELF_MACHINE = 183;
constexpr u32 RELOCATION_RELATIVE = 1027;
constexpr usize SAVED_WORDS = 20, RESUME_WORD = 11;

__attribute__((naked, noinline)) inline void switch_stack(void**, void*) {
  asm("stp x19, x20, [sp, #-160]!; stp x21, x22, [sp, #16]; stp x23, x24, [sp, #32]\n"
      "stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64]; stp x29, x30, [sp, #80]\n"
      "stp d8, d9, [sp, #96]; stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]\n"
      "mov x2, sp; str x2, [x0]; mov sp, x1\n"
      "ldp d8, d9, [sp, #96]; ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]\n"
      "ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64]; ldp x29, x30, [sp, #80]\n"
      "ldp x21, x22, [sp, #16]; ldp x23, x24, [sp, #32]; ldp x19, x20, [sp], #160; ret");
}

inline bool processor_will_do() { return true; }
#define SIM_ANY_PROCESSOR

#endif

}  // namespace sim::host
