#include "image.h"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

// nvcc's host code passes this, as declared in fatbinary_section.h.
struct FatbinWrapper {
  static constexpr uint32_t kMagic = 0x466243B1;
  uint32_t magic, version;
  const void *fatbin;
};

struct FatbinHeader {
  static constexpr uint32_t kMagic = 0xBA55ED50;
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t body_size;
};

template <class T> T read(const char *at) {
  T value;
  memcpy(&value, at, sizeof value);
  return value;
}

Elf64_Shdr section(const char *elf, size_t index) {
  auto header = read<Elf64_Ehdr>(elf);
  return read<Elf64_Shdr>(elf + header.e_shoff + index * header.e_shentsize);
}

size_t section_count(const char *elf) {
  auto header = read<Elf64_Ehdr>(elf);
  return header.e_shnum || !header.e_shoff ? header.e_shnum : section(elf, 0).sh_size;
}

// Sections for a kernel's shared memory or a zeroed variable have sizes, but no bytes.
// The tables come last in what NVIDIA's tools write, so their end is the file's.
size_t elf_size(const char *elf) {
  auto header = read<Elf64_Ehdr>(elf);
  size_t size = std::max(header.e_shoff + section_count(elf) * header.e_shentsize,
                         header.e_phoff + size_t{header.e_phnum} * header.e_phentsize);
  for (size_t i = 0; i < section_count(elf); i++)
    if (auto part = section(elf, i);
        part.sh_type == SHT_PROGBITS || part.sh_type == SHT_SYMTAB || part.sh_type == SHT_STRTAB)
      size = std::max(size, part.sh_offset + part.sh_size);
  return size;
}

// The driver has accepted the cubin, so its tables can be trusted.
template <class Visit> void for_each_symbol(std::string_view cubin, Visit visit) {
  if (!is_cubin(cubin)) return;
  const char *elf = cubin.data();
  for (size_t i = 0; i < section_count(elf); i++) {
    auto table = section(elf, i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char *names = elf + section(elf, table.sh_link).sh_offset;
    for (size_t at = 0; at + sizeof(Elf64_Sym) <= table.sh_size; at += sizeof(Elf64_Sym))
      if (auto symbol = read<Elf64_Sym>(elf + table.sh_offset + at); symbol.st_shndx != SHN_UNDEF)
        visit(symbol, names + symbol.st_name);
  }
}

bool starts_with(const char *text, std::string_view prefix) { return strncmp(text, prefix.data(), prefix.size()) == 0; }

} // namespace

std::string_view image_at(const void *code) {
  const char *start = static_cast<const char *>(code);
  if (read<uint32_t>(start) == FatbinWrapper::kMagic) return image_at(read<FatbinWrapper>(start).fatbin);
  if (read<uint32_t>(start) == FatbinHeader::kMagic) {
    auto header = read<FatbinHeader>(start);
    return {start, header.header_size + header.body_size};
  }
  return starts_with(start, ELFMAG) ? std::string_view(start, elf_size(start)) : start;
}

std::string content_of(const char *path) {
  std::string content;
  if (FILE *file = fopen(path, "rbe")) {
    char block[4096];
    while (size_t size = fread(block, 1, sizeof block, file)) content.append(block, size);
    fclose(file);
  }
  return content;
}

bool is_cubin(std::string_view image) {
  return image.size() >= sizeof(Elf64_Ehdr) && starts_with(image.data(), ELFMAG);
}

bool defines(std::string_view cubin, std::string_view symbol) {
  bool found = false;
  for_each_symbol(cubin, [&](const Elf64_Sym &, const char *name) { found = found || symbol == name; });
  return found;
}

std::vector<const char *> variables_of(std::string_view cubin) {
  constexpr int kCudaObject = 13; // STT_CUDA_OBJECT
  std::vector<const char *> variables;
  for_each_symbol(cubin, [&](const Elf64_Sym &symbol, const char *name) {
    int type = ELF64_ST_TYPE(symbol.st_info);
    if ((type != STT_OBJECT && type != kCudaObject) || !symbol.st_size) return;
    // String literals, tables of functions, and the empty objects of Thrust and libcu++.
    for (const char *made_up : {"$", ".", "__unnamed_", "__nv_", "__cudart", "_ZTV"})
      if (starts_with(name, made_up)) return;
    if (symbol.st_size > 1 || !strstr(name, "_INTERNAL_")) variables.push_back(name);
  });
  return variables;
}
