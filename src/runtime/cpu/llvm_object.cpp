#include "runtime/cpu/llvm_object.h"

#include "core/fail.h"

#ifdef __linux__
#include <elf.h>
#include <sys/mman.h>

#include <array>
#include <cstring>
#include <vector>

#include "core/arithmetic.h"
#include "runtime/cpu/llvm_target.h"
#endif

namespace raddle::runtime {

#ifdef __linux__
namespace {

#ifdef __x86_64__
constexpr int own_machine = EM_X86_64;
#else
constexpr int own_machine = EM_AARCH64;
#endif

/// An Arm call reaches only 128 MiB, so one that leaves the object goes through `ldr x16, 8; br x16`.
struct Stub {
  std::array<std::uint32_t, 2> code = {0x58000050, 0xd61f0200};
  std::uint64_t target = 0;
};

void require(bool holds, std::string_view what) {
  if (!holds) fail<DeviceError>("cpu: a stored kernel cannot be linked without LLVM: {}.", what);
}

class Linker {
 public:
  explicit Linker(std::string_view object) : object_(object) {
    const auto header = read<Elf64_Ehdr>(0);
    require(object.starts_with(ELFMAG) && header.e_type == ET_REL && header.e_machine == own_machine,
            "it is not for this processor");
    for (int i = 0; i < header.e_shnum; ++i)
      sections_.push_back(read<Elf64_Shdr>(header.e_shoff + i * sizeof(Elf64_Shdr)));
    lay_out();
  }
  Linker(const Linker&) = delete;
  Linker& operator=(const Linker&) = delete;
  ~Linker() {
    if (image_ != nullptr) munmap(image_, size_);
  }

  std::uint64_t link(std::string_view entry) {
    void* mapped = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mapped != MAP_FAILED, "there is no memory for it");
    image_ = static_cast<char*>(mapped);
    std::uint64_t address = 0;
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      if (is_loaded(i)) contents(i).copy(image_ + places_[i], sections_[i].sh_size);
    }
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      if (sections_[i].sh_type == SHT_RELA && is_loaded(sections_[i].sh_info)) relocate_all(i);
      for (std::size_t at = 0; sections_[i].sh_type == SHT_SYMTAB && at < count<Elf64_Sym>(i); ++at) {
        if (name_of(i, at) == entry) address = address_of(i, at);
      }
    }
    require(address != 0, "it has no entry point");
    __builtin___clear_cache(image_, image_ + size_);
    require(mprotect(image_, size_, PROT_READ | PROT_EXEC) == 0, "the system forbids new code");
    image_ = nullptr;
    return address;
  }

 private:
  std::string_view bytes(std::uint64_t offset, std::uint64_t size) const {
    require(offset <= object_.size() && size <= object_.size() - offset, "it is cut short");
    return object_.substr(offset, size);
  }
  template <typename T>
  T read(std::uint64_t offset) const {
    T value;
    std::memcpy(&value, bytes(offset, sizeof value).data(), sizeof value);
    return value;
  }
  const Elf64_Shdr& section(std::size_t index) const {
    require(index < sections_.size(), "a section is missing");
    return sections_[index];
  }
  std::string_view contents(std::size_t index) const {
    return bytes(section(index).sh_offset, section(index).sh_size);
  }
  template <typename T>
  std::size_t count(std::size_t table) const {
    return contents(table).size() / sizeof(T);
  }
  template <typename T>
  T row(std::size_t table, std::size_t index) const {
    require(index < count<T>(table), "a symbol is missing");
    return read<T>(section(table).sh_offset + index * sizeof(T));
  }
  bool is_loaded(std::size_t index) const { return (section(index).sh_flags & SHF_ALLOC) != 0; }

  void lay_out() {
    constexpr std::uint64_t page = 4096;
    std::size_t relocations = 0;
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      if (sections_[i].sh_type == SHT_RELA) relocations += count<Elf64_Rela>(i);
      if (is_loaded(i)) {
        require((sections_[i].sh_flags & SHF_WRITE) == 0 && sections_[i].sh_addralign <= page,
                "it has data of its own");
        size_ = round_up(size_, std::max<std::int64_t>(sections_[i].sh_addralign, 1));
      }
      places_.push_back(size_);
      if (is_loaded(i)) size_ += std::ssize(contents(i));
    }
    next_stub_ = round_up(size_, sizeof(Stub));
    size_ = next_stub_ + (own_machine == EM_AARCH64 ? relocations * sizeof(Stub) : 0);
  }

  std::string_view name_of(std::size_t table, std::size_t index) const {
    const std::string_view names = contents(section(table).sh_link);
    const std::string_view rest =
        names.substr(std::min<std::size_t>(row<Elf64_Sym>(table, index).st_name, names.size()));
    return rest.substr(0, rest.find('\0'));
  }

  std::uint64_t address_of(std::size_t table, std::size_t index) const {
    const auto symbol = row<Elf64_Sym>(table, index);
    if (symbol.st_shndx != SHN_UNDEF) {
      require(is_loaded(symbol.st_shndx), "a symbol is outside its code");
      return reinterpret_cast<std::uint64_t>(image_ + places_[symbol.st_shndx]) + symbol.st_value;
    }
    for (const auto& [name, address] : library_functions()) {
      if (name == name_of(table, index)) return address;
    }
    require(false, text("it calls {}", name_of(table, index)));
    return 0;
  }

  void relocate_all(std::size_t table) {
    const std::size_t target = sections_[table].sh_info;
    for (std::size_t i = 0; i < count<Elf64_Rela>(table); ++i) {
      const auto entry = row<Elf64_Rela>(table, i);
      const std::uint64_t type = ELF64_R_TYPE(entry.r_info);
      const std::uint64_t width = type == R_X86_64_64 || type == R_AARCH64_ABS64 ? 8 : 4;
      const std::uint64_t room = sections_[target].sh_size;
      require(entry.r_offset <= room && width <= room - entry.r_offset,
              "a relocation is outside its section");
      relocate(type, image_ + places_[target] + entry.r_offset,
               address_of(sections_[table].sh_link, ELF64_R_SYM(entry.r_info)) + entry.r_addend);
    }
  }

  /// The two processors' relocations have different numbers.
  void relocate(std::uint64_t type, char* place, std::uint64_t value) {
    const auto set_bits = [&](std::uint64_t bits, int first, int width) {
      std::uint32_t word = 0;
      std::memcpy(&word, place, sizeof word);
      const auto mask = static_cast<std::uint32_t>(((std::uint64_t{1} << width) - 1) << first);
      word = (word & ~mask) | (static_cast<std::uint32_t>(bits << first) & mask);
      std::memcpy(place, &word, sizeof word);
    };
    const auto distance = static_cast<std::int64_t>(value - reinterpret_cast<std::uint64_t>(place));
    switch (type) {
      case R_X86_64_64:
      case R_AARCH64_ABS64: std::memcpy(place, &value, sizeof value); break;
      case R_X86_64_PC32:
      case R_AARCH64_PREL32:
        require(distance == static_cast<std::int32_t>(distance), "a reference is out of reach");
        return set_bits(distance, 0, 32);
      case R_AARCH64_MOVW_UABS_G0_NC: return set_bits(value, 5, 16);
      case R_AARCH64_MOVW_UABS_G1_NC: return set_bits(value >> 16, 5, 16);
      case R_AARCH64_MOVW_UABS_G2_NC: return set_bits(value >> 32, 5, 16);
      case R_AARCH64_MOVW_UABS_G3: return set_bits(value >> 48, 5, 16);
      case R_AARCH64_CALL26:
      case R_AARCH64_JUMP26: {
        const Stub stub{.target = value};
        std::memcpy(image_ + next_stub_, &stub, sizeof stub);
        set_bits((image_ + next_stub_ - place) / 4, 0, 26);
        next_stub_ += sizeof stub;
        break;
      }
      default: require(false, text("it has a relocation of type {}", type));
    }
  }

  std::string_view object_;
  std::vector<Elf64_Shdr> sections_;
  std::vector<std::int64_t> places_;
  std::int64_t size_ = 0;
  std::int64_t next_stub_ = 0;
  char* image_ = nullptr;
};

}  // namespace

std::uint64_t link_object(std::string_view object, std::string_view entry) {
  return Linker(object).link(entry);
}
#else
std::uint64_t link_object(std::string_view /*object*/, std::string_view /*entry*/) {
  throw DeviceError("cpu: on this system, stored kernels need LLVM.");
}
#endif

}  // namespace raddle::runtime
