// TIFF stacks, through libtiff: where their pixels lie, and maps written as pages.
#include "io/tiff.hpp"

#include <fmt/ranges.h>
#include <tiffio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/fail.hpp"
#include "core/interrupt.hpp"
#include "core/library.hpp"
#include "core/printable.hpp"
#include "core/text.hpp"
#include "io/array.hpp"

#ifdef TALWEG_TIFF_LIBRARY
#define LIBTIFF(function) TALWEG_LOADED(TALWEG_TIFF_LIBRARY, function)
#else
#define LIBTIFF(function) function
#endif

namespace talweg::io {
namespace {

using Lengths = std::vector<std::size_t>;

// As a double, which no claim can overflow.
double volume_of(std::span<const std::size_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), 1.0, std::multiplies<double>());
}

// A file that libtiff reads from an input whose size is known, or else writes to memory.
class TiffFile {
 public:
  TiffFile(Input* input, const char* mode) : input_(input) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        LIBTIFF(TIFFOpenOptionsAlloc)(), LIBTIFF(TIFFOpenOptionsFree));
    const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
    LIBTIFF(TIFFOpenOptionsSetErrorHandlerExtR)(options.get(), keep_error, this);
    LIBTIFF(TIFFOpenOptionsSetWarningHandlerExtR)(options.get(), ignore, nullptr);
    if (input != nullptr) {
      const auto most = static_cast<tmsize_t>(most_unpacked(*input->size()));
      LIBTIFF(TIFFOpenOptionsSetMaxSingleMemAlloc)(options.get(), most);
    }
    const auto close = [](thandle_t) { return 0; };
    tiff_.reset(LIBTIFF(TIFFClientOpenExt)("TIFF", mode, this, read_bytes, write_bytes, seek, close,
                                           size_of, nullptr, nullptr, options.get()));
    require(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  [[nodiscard]] TIFF* get() const { return tiff_.get(); }
  [[nodiscard]] const std::string& written() const { return written_; }

  void require(bool success) const {
    abandon_if_interrupted();
    if (success) return;
    const std::string cause = error_.empty() ? "" : ": " + printable(error_);
    if (input_ == nullptr) fail("cannot write TIFF{}", cause);
    fail("{} is a TIFF file that is damaged, cut short or of an unknown kind{}", input_->name(),
         cause);
  }

  /// A tag of the present page, or its default, or else 0.
  template <class Value>
  [[nodiscard]] Value field(std::uint32_t tag) const {
    Value value = {};
    LIBTIFF(TIFFGetFieldDefaulted)(get(), tag, &value);
    return value;
  }

  /// Visits each page but thumbnails.
  void for_each_page(const std::function<void()>& visit) const {
    for (bool more = true; more;) {
      if ((field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) == 0) visit();
      more = LIBTIFF(TIFFLastDirectory)(get()) == 0;
      if (more) require(LIBTIFF(TIFFReadDirectory)(get()) != 0);
    }
  }

 private:
  static TiffFile& self(void* handle) { return *static_cast<TiffFile*>(handle); }

  static toff_t size_of(thandle_t handle) {
    const TiffFile& file = self(handle);
    return file.input_ != nullptr ? *file.input_->size() : file.written_.size();
  }

  static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    toff_t& position = self(handle).position_;
    return position = offset + (whence == SEEK_CUR   ? position
                                : whence == SEEK_END ? size_of(handle)
                                                     : 0);
  }

  // No exception may pass through libtiff.
  static tmsize_t read_bytes(thandle_t handle, void* into, tmsize_t wanted) try {
    TiffFile& file = self(handle);
    if (file.position_ >= size_of(handle)) return 0;
    const std::size_t count = std::min<toff_t>(wanted, size_of(handle) - file.position_);
    if (file.input_ != nullptr) {
      file.input_->read_at(file.position_, {static_cast<char*>(into), count});
    } else {
      file.written_.copy(static_cast<char*>(into), count, file.position_);
    }
    file.position_ += count;
    return static_cast<tmsize_t>(count);
  } catch (const std::exception&) {
    return -1;
  }

  static tmsize_t write_bytes(thandle_t handle, void* from, tmsize_t count) try {
    TiffFile& file = self(handle);
    file.written_.resize(std::max<std::size_t>(file.written_.size(), file.position_ + count));
    std::memcpy(&file.written_[std::exchange(file.position_, file.position_ + count)], from, count);
    return count;
  } catch (const std::exception&) {
    return -1;
  }

  static int keep_error(TIFF* /*tiff*/, void* handle, const char* /*module*/, const char* format,
                        va_list arguments) {
    std::array<char, 200> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    self(handle).error_ = text.data();
    return 1;
  }

  Input* input_;
  std::string written_;
  toff_t position_ = 0;
  std::string error_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, LIBTIFF(TIFFClose)};
};

// Without mapping the file, and with the strips as they are stored.
constexpr const char* reading_mode = "rmc";

struct PageFormat {
  explicit PageFormat(const TiffFile& file)
      : height(file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        width(file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        bits(file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        sample_format(file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
    const bool apart = file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    (apart ? planes : channels) = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  }

  bool operator==(const PageFormat&) const = default;
  [[nodiscard]] double bytes() const {
    return volume_of(std::array{planes, height, width, channels, bits / 8});
  }

  /// A pixel's samples lie either in planes of their own, or side by side.
  std::size_t planes = 1;
  std::size_t height;
  std::size_t width;
  std::size_t channels = 1;
  std::size_t bits;
  int sample_format;
};

// Where the present page starts, if it is stored as plain numbers in one piece.
std::optional<std::size_t> plain_page(const TiffFile& file, std::size_t bytes) {
  if (file.field<std::uint16_t>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE ||
      file.field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB ||
      LIBTIFF(TIFFIsTiled)(file.get()) != 0)
    return std::nullopt;
  const std::size_t start = LIBTIFF(TIFFGetStrileOffset)(file.get(), 0);
  const std::uint32_t strips = LIBTIFF(TIFFNumberOfStrips)(file.get());
  std::size_t size = 0;
  for (std::uint32_t strip = 0; strip < strips; ++strip) {
    if (LIBTIFF(TIFFGetStrileOffset)(file.get(), strip) != start + size) return std::nullopt;
    size += LIBTIFF(TIFFGetStrileByteCount)(file.get(), strip);
  }
  return size == bytes ? std::optional(start) : std::nullopt;
}

void decode_strips(const TiffFile& file, std::span<char> page) {
  const std::uint32_t strips = LIBTIFF(TIFFNumberOfStrips)(file.get());
  for (std::uint32_t strip = 0; strip < strips && !page.empty(); ++strip) {
    const tmsize_t size =
        LIBTIFF(TIFFReadEncodedStrip)(file.get(), strip, page.data(), std::ssize(page));
    file.require(size > 0);
    page = page.subspan(size);
  }
  file.require(page.empty());
}

void decode_tiles(const TiffFile& file, const PageFormat& format, std::span<char> page) {
  const std::size_t width = file.field<std::uint32_t>(TIFFTAG_TILEWIDTH);
  const std::size_t height = file.field<std::uint32_t>(TIFFTAG_TILELENGTH);
  const std::size_t pixel = format.channels * format.bits / 8;
  // A tile may be larger than a small image, but no writer makes it larger than this.
  const double most_bytes = std::max<double>(4 << 20, 4 * format.bytes());
  const double bytes = volume_of(std::array{width, height, pixel});
  file.require(bytes > 0 && bytes <= most_bytes);
  std::vector<char> tile(width * height * pixel);
  std::uint32_t number = 0;
  for (std::size_t plane = 0; plane < format.planes; ++plane) {
    for (std::size_t top = 0; top < format.height; top += height) {
      for (std::size_t left = 0; left < format.width; left += width) {
        file.require(LIBTIFF(TIFFReadEncodedTile)(file.get(), number++, tile.data(),
                                                  std::ssize(tile)) == std::ssize(tile));
        for (std::size_t row = 0; row < std::min(height, format.height - top); ++row) {
          std::copy_n(&tile[row * width * pixel], std::min(width, format.width - left) * pixel,
                      &page[((plane * format.height + top + row) * format.width + left) * pixel]);
        }
      }
    }
  }
}

// Curves cross every page, so each page is decoded once, and not once for each part of a batch.
Input decoded_pages(Input& input, const PageFormat& format, std::size_t pages) {
  std::vector<char> page(static_cast<std::size_t>(format.bytes()));
  Spool spool(input.name(), pages * page.size());
  const TiffFile file(&input, reading_mode);
  file.for_each_page([&] {
    LIBTIFF(TIFFIsTiled)(file.get()) != 0 ? decode_tiles(file, format, page)
                                          : decode_strips(file, page);
    spool.write({page.data(), page.size()});
  });
  return spool.finish();
}

// The whole number after the key, or 1.
std::size_t count_after(std::string_view description, std::string_view key) {
  std::size_t count = 1;
  if (const std::size_t at = description.find(key); at != description.npos)
    std::from_chars(description.begin() + at + key.size(), description.end(), count);
  return count;
}

// The axes that the pages form, slowest first, as ImageJ, OME or tifffile describes them.
Lengths page_axes(std::string_view description, std::size_t pages) {
  Lengths axes;
  constexpr std::string_view ome_order = "DimensionOrder=\"XY";
  if (description.starts_with("ImageJ=")) {
    for (const char* key : {"\nframes=", "\nslices=", "\nchannels="})
      axes.push_back(count_after(description, key));
  } else if (const std::size_t at = description.find(ome_order); at != description.npos) {
    for (const char axis : description.substr(at + ome_order.size(), 3))
      axes.insert(axes.begin(), count_after(description, fmt::format(" Size{}=\"", axis)));
  } else if (description.starts_with("{\"shape\": [")) {
    for (const std::string& length : split(description.substr(description.find('[') + 1), ',')) {
      if (volume_of(axes) >= static_cast<double>(pages) || axes.size() > 32) break;
      axes.push_back(count_after(length, ""));
    }
  }
  if (volume_of(axes) != static_cast<double>(pages)) axes = {pages};
  std::erase(axes, 1);
  return axes;
}

ArrayLayout layout_of(const TiffFile& file, const PageFormat& format, const std::string& name) {
  const char kind = format.sample_format == SAMPLEFORMAT_IEEEFP ? 'f'
                    : format.sample_format == SAMPLEFORMAT_INT  ? 'i'
                                                                : 'u';
  const bool usual_size = std::has_single_bit(format.bits) && format.bits <= 64 &&
                          format.bits >= (kind == 'f' ? 16 : 8);
  if (!usual_size || format.sample_format > SAMPLEFORMAT_VOID ||
      file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
    fail(
        "{} has pixels of {} bits that are not plain numbers; save it as grey levels of 8, 16, 32 "
        "or 64 bits",
        name, format.bits);
  }
  file.require(format.bytes() > 0);
  return {.format = "TIFF image",
          .kind = kind,
          .item_bytes = format.bits / 8,
          .big_endian = LIBTIFF(TIFFIsBigEndian)(file.get()) != 0};
}

// Curves run along the one axis that is not the image's, if there is just one.
void set_shape(Lengths outer, const PageFormat& format, ArrayLayout& layout) {
  if (format.planes > 1) outer.push_back(format.planes);
  layout.shape = outer;
  layout.shape.insert(layout.shape.end(), {format.height, format.width});
  if (format.channels > 1) layout.shape.push_back(format.channels);
  if (!outer.empty())
    layout.curve_axis = layout.shape.size() == 3 ? std::optional(0) : std::nullopt;
}

}  // namespace

bool has_tiff_ending(std::string_view path) {
  const std::string lowered = lower_case(path);
  return lowered.ends_with(".tif") || lowered.ends_with(".tiff");
}

bool is_tiff(Input& input) {
  using namespace std::string_view_literals;
  const std::string_view start = input.peek(4).substr(0, 4);
  return start == "II*\0"sv || start == "MM\0*"sv || start == "II+\0"sv || start == "MM\0+"sv;
}

ArrayLayout tiff_layout(Input& input) {
  if (!input.size()) input = spooled(input);
  const std::size_t size = *input.size();
  const TiffFile file(&input, reading_mode);
  const PageFormat format(file);
  ArrayLayout layout = layout_of(file, format, input.name());
  const char* text = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION);
  const std::string description = text != nullptr ? text : "";

  std::size_t pages = 0;
  const auto count_page = [&] {
    if (static_cast<double>(++pages) * format.bytes() <= static_cast<double>(most_unpacked(size)))
      return;
    fail(
        "{} claims over {} MB of pixels, the limit for a file of its size; if it is sound, save it "
        "without compression",
        input.name(), most_unpacked(size) >> 20);
  };
  const auto add_piece = [&](std::size_t start) {
    file.require(start <= size && format.bytes() <= static_cast<double>(size - start));
    layout.pieces.push_back(start);
  };
  file.for_each_page([&] {
    count_page();
    if (PageFormat(file) != format)
      fail("{}: page {} differs from the first in its size or type", input.name(), pages);
    if (const auto start = plain_page(file, static_cast<std::size_t>(format.bytes())))
      add_piece(*start);
  });
  file.require(pages > 0);
  // ImageJ describes only the first page of a stack of over 4 GB, and the others follow it.
  const std::size_t images =
      description.starts_with("ImageJ=") ? count_after(description, "\nimages=") : 1;
  const bool implied = pages == 1 && !layout.pieces.empty();
  for (std::size_t page = 1; implied && page < images; ++page) {
    count_page();
    add_piece(layout.pieces.back() + static_cast<std::size_t>(format.bytes()));
  }
  set_shape(page_axes(description, pages), format, layout);
  if (layout.pieces.size() < pages) {
    input = decoded_pages(input, format, pages);
    layout.pieces = {0};
    layout.big_endian = std::endian::native == std::endian::big;
  }
  return layout;
}

void write_tiff(OutputFile& file, std::span<const NamedMap> maps,
                std::span<const std::size_t> shape) {
  const std::size_t width = shape.back();
  const std::size_t height = shape.size() > 1 ? shape[shape.size() - 2] : 1;
  const auto count = static_cast<std::size_t>(volume_of(shape));
  if (count == 0) fail("there are no fits to write as TIFF");
  // The classic format has offsets of 32 bits. This leaves half of them to the pages' tags.
  const bool large = maps.size() * count * sizeof(double) > std::size_t{1} << 31;
  const TiffFile tiff(nullptr, large ? "w8" : "w");
  const auto set = [&](std::uint32_t tag, auto value) {
    tiff.require(LIBTIFF(TIFFSetField)(tiff.get(), tag, value) != 0);
  };
  set(TIFFTAG_IMAGEDESCRIPTION, fmt::format("{{\"shape\": [{}, {}{}]}}", maps.size(),
                                            shape.size() == 1 ? "1, " : "", fmt::join(shape, ", "))
                                    .c_str());
  std::vector<double> page(width * height);
  for (const NamedMap& map : maps) {
    for (std::size_t first = 0; first < count; first += page.size()) {
      for (std::size_t k = 0; k < page.size(); ++k) page[k] = map.value(first + k);
      set(TIFFTAG_IMAGEWIDTH, static_cast<std::uint32_t>(width));
      set(TIFFTAG_IMAGELENGTH, static_cast<std::uint32_t>(height));
      set(TIFFTAG_ROWSPERSTRIP, static_cast<std::uint32_t>(height));
      set(TIFFTAG_BITSPERSAMPLE, 64);
      set(TIFFTAG_SAMPLESPERPIXEL, 1);
      set(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_IEEEFP);
      set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
      set(TIFFTAG_PAGENAME, map.name.c_str());
      const auto bytes = static_cast<tmsize_t>(page.size() * sizeof(double));
      tiff.require(LIBTIFF(TIFFWriteEncodedStrip)(tiff.get(), 0, page.data(), bytes) == bytes &&
                   LIBTIFF(TIFFWriteDirectory)(tiff.get()) != 0);
    }
  }
  file.write(tiff.written());
  file.commit();
}

}  // namespace talweg::io
