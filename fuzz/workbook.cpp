// Fuzzes the reader of workbooks. The input is the parts of one, with a zero byte after each, since
// a change to a whole archive would only fail its checksums.
#include <zip.h>

#include <algorithm>
#include <string>

#include "harness.hpp"

namespace {

std::string archive_of(std::string_view parts) {
  zip_source_t* memory = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(memory);
  zip_t* archive = zip_open_from_source(memory, ZIP_TRUNCATE, nullptr);
  for (const char* name :
       {"_rels/.rels", "b.xml", "_rels/b.xml.rels", "text", "styles", "1", "2"}) {
    const std::string_view part = parts.substr(0, parts.find('\0'));
    parts.remove_prefix(std::min(part.size() + 1, parts.size()));
    const zip_int64_t index =
        zip_file_add(archive, name, zip_source_buffer(archive, part.data(), part.size(), 0), 0);
    zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) std::abort();
  zip_stat_t written;
  zip_source_stat(memory, &written);
  std::string bytes(written.size, '\0');
  zip_source_open(memory);
  zip_source_read(memory, bytes.data(), bytes.size());
  zip_source_close(memory);
  zip_source_free(memory);
  return bytes;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string archive = archive_of(talweg::fuzz::as_text(bytes, size));
  talweg::fuzz::read_and_check(archive, {});
  talweg::fuzz::read_and_check(archive, {.table = size % 2 == 0 ? "all" : "2:1"});
  return 0;
}
