#include "io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace raddle::io {
namespace {

class Descriptor {
 public:
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  explicit Descriptor(const std::string& path)
      : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int number() const { return number_; }

 private:
  int number_;
};

[[noreturn]] void refuse_to_open(const std::string& path, int error) {
  struct stat status {};
  if (error == ENOENT && lstat(path.c_str(), &status) == 0) {
    refuse(path, "it is a symbolic link whose target is missing. Copy or download the file again.");
  }
  refuse(path, "{}", std::generic_category().message(error));
}

}  // namespace

MappedFile::MappedFile(std::string path) : path_(std::move(path)) {
  const Descriptor file(path_);
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) refuse_to_open(path_, errno);
  if (!S_ISREG(status.st_mode)) refuse(path_, "it is not a regular file");
  if (status.st_size == 0) refuse(path_, "the file is empty. Download it again.");

  size_ = status.st_size;
  void* const mapping = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (mapping == MAP_FAILED) refuse(path_, "cannot map it: {}", std::generic_category().message(errno));
  data_ = static_cast<char*>(mapping);
}

MappedFile::~MappedFile() { munmap(data_, size_); }

void MappedFile::release(std::string_view part) const {
  const std::size_t start = part.data() - data_;
  const std::size_t into_page = start % sysconf(_SC_PAGESIZE);
  madvise(data_ + (start - into_page), part.size() + into_page, MADV_DONTNEED);
}

}  // namespace raddle::io
