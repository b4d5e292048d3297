// Stands in for hiprtc and comgr. A code object is a library from the host's compiler, after its size.

#include <array>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <string>

namespace {

constexpr std::string_view preamble =
#include "kernel.h.inc"
// The order matters.
#include "built_ins.hip.inc"
    ;

constexpr std::string_view hiprtc_header =
#include "hiprtc_header.hip.inc"
    ;

constexpr std::array targets = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx942",
                                "amdgcn-amd-amdhsa--gfx1030", "amdgcn-amd-amdhsa--gfx1100"};

struct Program {
  std::string source;
  std::string entry;
  std::string log;
  std::string code;
};

std::string contents_of(const std::filesystem::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

void write_source(std::ostream& out, const Program& program, int wave_size, bool has_header) {
  constexpr std::string_view size_attribute = "amdgpu_flat_work_group_size(";
  const int threads = std::atoi(&program.source[program.source.find(size_attribute) + size_attribute.size()]);
  out << "#define WAVE_SIZE " << wave_size << '\n'
      << preamble << (has_header ? hiprtc_header : "") << program.source
      << "StandInKernel stand_in_kernel = {\"" << program.entry
      << "\", [](const void* arguments, long long first) { " << program.entry
      << "(*(const Arguments*)arguments, first); }, sizeof(Arguments), " << threads
      << ", WAVE_SIZE, rd_shared, sizeof(rd_shared), &workgroup};\n";
}

int give_size(const std::string& bytes, std::size_t* size) {
  *size = bytes.size();
  return 0;
}

int give_bytes(const std::string& bytes, char* out) {
  bytes.copy(out, bytes.size());
  return 0;
}

}  // namespace

extern "C" {

const char* hiprtcGetErrorString(int /*result*/) { return "HIPRTC_ERROR_COMPILATION"; }

int hiprtcCreateProgram(Program** program, const char* source, const char* name, int /*header_count*/,
                        const char* const* /*headers*/, const char* const* /*header_names*/) {
  *program = new Program{source, std::filesystem::path(name).stem()};
  return 0;
}

int hiprtcDestroyProgram(Program** program) {
  delete *program;
  return 0;
}

int hiprtcCompileProgram(Program* program, int option_count, const char* const* options) {
  constexpr int failed = 6;
  int wave_size = 32;
  bool has_header = true;
  for (int i = 0; i < option_count; ++i) {
    if (options[i] == std::string_view("-mwavefrontsize64")) wave_size = 64;
    if (options[i] == std::string_view("--hiprtc-no-builtin-header")) has_header = false;
  }
  std::string name = std::filesystem::temp_directory_path() / "raddle-hiprtc-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) return failed;
  const std::filesystem::path folder = name;
  {
    std::ofstream source(folder / "kernel.cpp");
    write_source(source, *program, wave_size, has_header);
  }
  std::ostringstream command;
  command << std::quoted(HOST_COMPILER)
          << " -std=c++17 -w -pipe -ffp-contract=off -fno-exceptions -fPIC -shared "
          << "-Wl,-Bsymbolic -nostdlib " << folder / "kernel.cpp"
          << " -lm -lgcc -o " << folder / "kernel.so"
          << " 2>" << folder / "log";
  const int status = std::system(command.str().c_str());
  program->log = contents_of(folder / "log");
  const std::string library = contents_of(folder / "kernel.so");
  const std::uint64_t size = library.size();
  program->code = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + library;
  std::filesystem::remove_all(folder);
  return status == 0 ? 0 : failed;
}

int hiprtcGetProgramLogSize(Program* program, std::size_t* size) { return give_size(program->log, size); }
int hiprtcGetProgramLog(Program* program, char* log) { return give_bytes(program->log, log); }
int hiprtcGetCodeSize(Program* program, std::size_t* size) { return give_size(program->code, size); }
int hiprtcGetCode(Program* program, char* code) { return give_bytes(program->code, code); }

// The version keeps its output apart in the disk cache: from the real compiler's, and from an older
// stand-in's.
void amd_comgr_get_version(std::size_t* major, std::size_t* minor) {
  *major = 99;
  *minor = std::hash<std::string_view>()(preamble);
}

int amd_comgr_get_isa_count(std::size_t* count) {
  *count = targets.size();
  return 0;
}

int amd_comgr_get_isa_name(std::size_t index, const char** name) {
  *name = targets.at(index);
  return 0;
}
}
