// Compiles every kernel variant for AMD cards, with none present, and reads the machine code.

#include <elf.h>

#include <cstring>
#include <map>
#include <regex>

#include "core/format.h"
#include "kernels/compile_only.h"
#include "runtime/hip/compiler.h"
#include "runtime/shared_library.h"

namespace raddle {
namespace {

template <typename Record>
Record record_at(std::string_view file, std::size_t offset) {
  Record record;
  std::memcpy(&record, file.substr(offset, sizeof(record)).data(), sizeof(record));
  return record;
}

std::string_view executable_section(std::string_view file) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  for (int i = 0; i < header.e_shnum; ++i) {
    const auto section = record_at<Elf64_Shdr>(file, header.e_shoff + i * sizeof(Elf64_Shdr));
    if ((section.sh_flags & SHF_EXECINSTR) != 0) return file.substr(section.sh_offset, section.sh_size);
  }
  return {};
}

/// Lists a code object's instructions, with comgr.
class Disassembler {
 public:
  Disassembler(const std::string& comgr_file, const std::string& target) {
    const runtime::SharedLibrary comgr = runtime::SharedLibrary::open({comgr_file}).value();
    int (*create)(const char*, decltype(&read), decltype(&print), decltype(&annotate), std::uint64_t*) =
        nullptr;
    comgr.bind(create, "amd_comgr_create_disassembly_info");
    comgr.bind(disassemble_, "amd_comgr_disassemble_instruction");
    EXPECT_EQ(create(("amdgcn-amd-amdhsa--" + target).c_str(), read, print, annotate, &handle_), 0);
  }

  std::set<std::string> mnemonics(std::string_view code_object) const {
    Listing listing = {executable_section(code_object)};
    for (std::uint64_t at = 0, size = 0; at < listing.code.size(); at += size) {
      if (disassemble_(handle_, at, &listing, &size) != 0) break;
    }
    return listing.mnemonics;
  }

 private:
  struct Listing {
    std::string_view code;
    std::set<std::string> mnemonics;
  };

  static std::uint64_t read(std::uint64_t from, char* to, std::uint64_t size, Listing* listing) {
    return listing->code.copy(to, size, from);
  }
  static void print(const char* instruction, Listing* listing) {
    instruction += std::strspn(instruction, " \t");
    listing->mnemonics.emplace(instruction, std::strcspn(instruction, " "));
  }
  static void annotate(std::uint64_t /*address*/, Listing* /*listing*/) {}

  int (*disassemble_)(std::uint64_t, std::uint64_t, Listing*, std::uint64_t*) = nullptr;
  std::uint64_t handle_ = 0;
};

struct Card {
  const char* target;
  int wave_size;
  int compute_units;
  /// WMMA's doubled operands leave the widest attention short of registers. On gfx90a, so do the addresses of
  /// a large tile whose operands are unaligned.
  int most_spilled_bytes;
  const char* float16_product;
  const char* bfloat16_product;
};

void PrintTo(const Card& card, std::ostream* out) { *out << card.target; }

runtime::Capabilities capabilities_of(const Card& card) {
  runtime::Capabilities capabilities = runtime::capabilities_of(codegen::HipTarget(card.target));
  capabilities.compute_units = card.compute_units;
  capabilities.max_buffer_bytes = std::int64_t{24} << 30;
  return capabilities;
}

class HiprtcBackend final : public CompileOnlyBackend {
 public:
  HiprtcBackend(const Card& card, const runtime::hip::Hiprtc& hiprtc)
      : CompileOnlyBackend(card.target, capabilities_of(card)),
        card_(card),
        compiler_(card.target, hiprtc),
        disassembler_(hiprtc.comgr_file, card.target) {}

  std::set<std::string> products;  ///< The matrix instructions that came out.

 private:
  void compile(const ir::Kernel& kernel) override {
    using testing::Contains, testing::Each, testing::Not, testing::StartsWith;
    SCOPED_TRACE(kernel.name);
    const runtime::driver::Binary binary = compiler_.compile(kernel);
    const std::set<std::string> mnemonics = disassembler_.mnemonics(binary.code);
    EXPECT_THAT(mnemonics, Contains("s_endpgm"));
    EXPECT_THAT(mnemonics, Each(Not(StartsWith("flat_")))) << "every pointer's address space is known";
    EXPECT_THAT(binary.log, Not(testing::HasSubstr("warning")));
    // The metadata is MessagePack, in which a small number is its own byte.
    EXPECT_NE(binary.code.find(text(".wavefront_size{:c}", card_.wave_size)), std::string::npos);
    for (const ir::Instruction& instruction : kernel.body) {
      if (instruction.op != ir::Op::matrix_multiply) continue;
      const bool is_bfloat16 = kernel.body[instruction.operands[0]].type.dtype == bfloat16;
      const char* product = is_bfloat16 ? card_.bfloat16_product : card_.float16_product;
      ASSERT_THAT(mnemonics, Contains(product));
      products.insert(product);
    }
    std::smatch scratch;
    ASSERT_TRUE(std::regex_search(binary.log, scratch, scratch_report_)) << binary.log;
    EXPECT_LE(std::stoi(scratch[1]), card_.most_spilled_bytes);
  }

  Card card_;
  runtime::HipCompiler compiler_;
  Disassembler disassembler_;
  std::regex scratch_report_{R"(ScratchSize \[bytes/lane\]: (\d+))"};
};

class HipVariants : public testing::TestWithParam<Card> {
 protected:
  void SetUp() override {
    // A backend lives as long as the process.
    static auto* backends = new std::map<std::string, HiprtcBackend>;
    try {
      backend_ =
          &backends->try_emplace(GetParam().target, GetParam(), runtime::hip::load_hiprtc()).first->second;
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    backend_->products.clear();
  }

  HiprtcBackend* backend_ = nullptr;
};

TEST_P(HipVariants, Maps) { Workloads(*backend_).maps(); }
TEST_P(HipVariants, Layers) { Workloads(*backend_).layers(); }
TEST_P(HipVariants, Rows) { Workloads(*backend_).rows(); }
TEST_P(HipVariants, ScansSortsAndScatters) { Workloads(*backend_).scans_sorts_and_scatters(); }

TEST_P(HipVariants, Contractions) {
  Workloads(*backend_).contractions();
  EXPECT_EQ(backend_->products.size(), 2);
}

TEST_P(HipVariants, Attention) {
  const Workloads workloads(*backend_);
  workloads.attention();
  // One card is enough for the options, which use no further instructions.
  if (std::string_view(GetParam().target) == "gfx942") workloads.attention_options();
  EXPECT_EQ(backend_->products.size(), 2);
}

INSTANTIATE_TEST_SUITE_P(
    Architectures, HipVariants,
    testing::Values(Card{"gfx90a", 64, 110, 12, "v_mfma_f32_16x16x16f16", "v_mfma_f32_16x16x16bf16_1k"},
                    Card{"gfx942", 64, 304, 0, "v_mfma_f32_16x16x16_f16", "v_mfma_f32_16x16x16_bf16"},
                    Card{"gfx1100", 32, 48, 640, "v_wmma_f32_16x16x16_f16", "v_wmma_f32_16x16x16_bf16"}),
    testing::PrintToStringParamName());

}  // namespace
}  // namespace raddle
