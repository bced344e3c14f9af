// Reads 64-bit little-endian ELF files: real code objects, and their twins.
#pragma once
#include "objects.h"

namespace sim::elf {

struct Header {
  u8 identity[16];
  u16 type, machine;
  u32 version;
  u64 entry, segments_at, sections_at;
  u32 flags;
  u16 size, segment_size, segment_count, section_size, section_count, section_names;
};

struct Section {
  u32 name, type;
  u64 flags, address, offset, size;
  u32 link, info;
  u64 alignment, entry_size;
};

struct Symbol {
  u32 name;
  u8 info, other;
  u16 section;
  u64 address, size;
};

struct Relocation {
  u64 address;
  u32 type, symbol;
  long long addend;
};

constexpr u32 RELOCATIONS = 4, NO_BITS = 8, DYNAMIC_SYMBOLS = 11;
constexpr u64 LOADED = 2, EXECUTABLE = 4;
constexpr u8 VARIABLE = 1, FUNCTION = 2;

template <class T>
struct Span {
  const T* first;
  usize count;
  const T* begin() const { return first; }
  const T* end() const { return first + count; }
};

// Whatever lies beyond the end of the file reads as absent.
struct File {
  Range bytes;

  template <class T>
  Span<T> array(u64 offset, u64 size) const {
    if (!bytes.holds(bytes.start + offset, size)) return {};
    return {reinterpret_cast<const T*>(bytes.start + offset), size / sizeof(T)};
  }

  template <class T>
  Span<T> contents(const Section& section) const {
    return section.type == NO_BITS ? Span<T>{} : array<T>(section.offset, section.size);
  }

  const Header* header() const {
    const Header* header = array<Header>(0, sizeof(Header)).first;
    return header && memcmp(header->identity, "\177ELF\2\1", 6) == 0 ? header : nullptr;
  }

  Span<Section> sections() const {
    return array<Section>(header()->sections_at, header()->section_count * sizeof(Section));
  }

  const Section* symbol_table() const {
    for (const Section& section : sections())
      if (section.type == DYNAMIC_SYMBOLS && section.link < sections().count) return &section;
    return nullptr;
  }

  Span<Symbol> symbols() const { return symbol_table() ? contents<Symbol>(*symbol_table()) : Span<Symbol>{}; }

  const char* name(const Symbol& symbol) const {
    const Span<char> names = contents<char>(sections().first[symbol_table()->link]);
    return symbol.name < names.count && names.end()[-1] == 0 ? names.first + symbol.name : "";
  }

  const Symbol* find(u8 type, const char* wanted, const char* suffix = "") const {
    const usize length = strlen(wanted);
    for (const Symbol& symbol : symbols()) {
      if (!symbol.section || (symbol.info & 15) != type) continue;
      if (strncmp(name(symbol), wanted, length) == 0 && strcmp(name(symbol) + length, suffix) == 0)
        return &symbol;
    }
    return nullptr;
  }

  // A variable's initial value; null if the file stores none.
  template <class T>
  const T* value(const Symbol& symbol) const {
    if (symbol.size != sizeof(T) || symbol.section >= sections().count) return nullptr;
    const Section& section = sections().first[symbol.section];
    if (section.type == NO_BITS) return nullptr;
    return array<T>(section.offset + symbol.address - section.address, sizeof(T)).first;
  }
};

}  // namespace sim::elf
