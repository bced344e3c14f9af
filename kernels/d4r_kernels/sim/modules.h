// A module pairs a real code object, which is checked and never executed, with its twin, which runs.
#pragma once
#include "elf.h"
#include "imports.h"

namespace sim {

constexpr u16 AMDGPU = 224;
constexpr usize PAGE = 64 << 10;  // twins are linked for the largest page size of any host

inline struct {
  char architecture[32];
  u32 elf_machine;  // the low byte of e_flags; 0 for NVIDIA, whose PTX is text and is not checked
} gpu;

// What AMD's loader reads from the symbol NAME.kd.
struct KernelDescriptor {
  u32 lds_size, scratch_size, argument_size;
  u8 launch_registers[44];
  u16 properties;
  u8 reserved[6];

  bool is_wave32() const { return properties >> 10 & 1; }
};

struct Module;

struct Function : Registered<Function> {
  Module* module;
  const char* name;
  decltype(Launch::entry) entry;
  usize argument_size;
};

struct Module : Registered<Module> {
  elf::File code, twin;  // our own copies; `code` is empty for NVIDIA
  Allocation* image;

  Status load(Range code_bytes, Range twin_bytes) {
    if (!copy(twin, twin_bytes) || (gpu.elf_machine && !copy(code, code_bytes))) return no_memory();
    if (!twin.header() || twin.header()->machine != host::ELF_MACHINE || !twin.symbol_table())
      return fail(invalid_image, "the twin is damaged, or was built for another processor");
    if (gpu.elf_machine)
      if (Status status = check_code()) return status;
    if (Status status = map_twin()) return status;
    return link_twin();
  }

  void unload() {
    while (Function* function = Function::find([this](const Function& each) { return each.module == this; }))
      function->destroy();
    if (image) {
      host::unmap(image->range.start, image->range.size);
      image->destroy();
    }
    free(code.bytes.start);
    free(twin.bytes.start);
    destroy();
  }

  u8* address_of(const elf::Symbol& symbol) const { return image->range.start + symbol.address; }

  Status find_function(Function** found, const char* name) {
    const elf::Symbol* symbol = twin.find(elf::FUNCTION, name);
    if (!symbol) return fail(not_found, "the module has no kernel %s", name);
    usize argument_size = sizeof(Arguments);
    if (code.bytes.size) {
      const elf::Symbol* real = code.find(elf::VARIABLE, name, ".kd");
      const KernelDescriptor* descriptor = real ? code.value<KernelDescriptor>(*real) : nullptr;
      if (!descriptor) return fail(not_found, "the code object has no kernel %s", name);
      if (!descriptor->is_wave32()) return fail(invalid_image, "%s is not a wave32 kernel", name);
      if (descriptor->argument_size < argument_size) argument_size = descriptor->argument_size;
    }
    if (Status status = sim::create(found)) return status;
    Function* function = *found;
    function->module = this;
    function->name = twin.name(*symbol);
    function->entry = reinterpret_cast<decltype(function->entry)>(address_of(*symbol));
    function->argument_size = argument_size;
    return success;
  }

 private:
  static bool copy(elf::File& file, Range source) {
    file.bytes = {static_cast<u8*>(calloc(1, source.size + 1)), source.size};
    return file.bytes.start && memcpy(file.bytes.start, source.start, source.size);
  }

  static u32 integer(const elf::File& file, const elf::Symbol* symbol) {
    const u32* value = symbol ? file.value<u32>(*symbol) : nullptr;
    return value ? *value : 0;
  }

  Status check_code() const {
    if (!code.header() || code.header()->machine != AMDGPU || !code.symbol_table())
      return fail(invalid_image, "this is not a whole AMD GPU code object");
    if ((code.header()->flags & 0xFF) != gpu.elf_machine)
      return fail(no_binary_for_gpu, "the code object was not built for %s", gpu.architecture);
    // The twin stands in for this object only if both say the same about themselves.
    for (const elf::Symbol& symbol : code.symbols()) {
      const char* name = code.name(symbol);
      if (strncmp(name, "d4r_", 4) == 0 &&
          integer(code, &symbol) != integer(twin, twin.find(elf::VARIABLE, name)))
        return fail(invalid_image, "the code object was built from other source: its %s differs", name);
    }
    return success;
  }

  Status map_twin() {
    usize size = 0;
    for (const elf::Section& section : twin.sections())
      if (section.flags & elf::LOADED && section.address + section.size > size)
        size = section.address + section.size;
    u8* const start = static_cast<u8*>(host::map(size));
    if (!start) return no_memory();
    image = Allocation::add(Allocation::module, start, size);
    if (!image) {
      host::unmap(start, size);
      return no_memory();
    }
    for (const elf::Section& section : twin.sections()) {
      const elf::Span<u8> bytes = twin.contents<u8>(section);
      if (section.flags & elf::LOADED && bytes.count)
        memcpy(start + section.address, bytes.first, bytes.count);
    }
    for (const elf::Section& section : twin.sections()) {
      const usize first_page = section.address & ~(PAGE - 1);
      if (section.flags & elf::EXECUTABLE &&
          !host::make_executable(start + first_page, section.address + section.size - first_page))
        return fail(invalid_image, "the system does not let this process run the code that it loads");
    }
    return success;
  }

  // Twins bind their own symbols when they are linked, so a relocation is relative or an import.
  Status link_twin() const {
    for (const elf::Section& section : twin.sections()) {
      if (section.type != elf::RELOCATIONS) continue;
      for (const elf::Relocation& relocation : twin.contents<elf::Relocation>(section)) {
        const char* name = twin.name(twin.symbols().first[relocation.symbol]);
        const usize base =
            relocation.type == host::RELOCATION_RELATIVE ? usize(image->range.start) : imported(name);
        if (!base) return fail(invalid_image, "the twin calls %s, which the simulator lacks", name);
        *reinterpret_cast<usize*>(image->range.start + relocation.address) = base + relocation.addend;
      }
    }
    return success;
  }
};

}  // namespace sim
