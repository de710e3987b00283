// The order of work in a product with int4 weights. A span is finished a group of K at a time: the
// int8 micro-kernel makes the group's exact sums, which are then scaled and added to float totals.
#include <numeric>
#include <vector>

#include "cpu/dispatch.h"
#include "gemm/cpu_codes.h"
#include "gemm/cpu_expand.h"
#include "gemm/cpu_int4_panels.h"
#include "gemm/cpu_int8_kernel.h"
#include "gemm/cpu_spans.h"
#include "gemm/int4_product.h"

FOOTHILL_BEGIN_TARGET
namespace gemm {
namespace {

using foothill::gemm::Int4Product;

// Prepares a row block of x - zero_point for the micro-kernel, which takes only int8. What a value
// has beyond that range is a spill. Spills are rare, as a row has few values near its limit.
class Int4Rows {
 public:
  struct Spill {
    int32_t quad;
    int32_t row;
    int32_t values;  // four int8
  };

  explicit Int4Rows(const Int4Product& product)
      : product_(product),
        x_(product.x),
        groups_(std::max<int64_t>(ceil_div(product.depth, product.weight.group_size), 1)),
        values_(padded_depth()),
        beyond_(padded_depth()),
        arranged_(padded_depth()) {}

  int64_t padded_depth() const { return round_up(product_.depth, 8); }
  int64_t groups() const { return groups_; }

  template <class Kernel>
  void read(const RowBlock& block, Kernel& kernel) {
    spills_.clear();
    group_sums_.resize(block.rows * groups_);
    kernel.read(block.rows, [&](int64_t row) {
      expand(block.x_row + row);
      add_up_groups(&group_sums_[row * groups_]);
      if (product_.zero_point != 0) subtract_zero_point(row);
      arrange(values_.data(), arranged_.data(), padded_depth());
      return arranged_.data();
    });
    std::ranges::sort(spills_, {}, &Spill::quad);
  }

  // Returns the sum of x - zero_point over one group of a row.
  int32_t group_sum(int64_t row, int64_t group) const { return group_sums_[row * groups_ + group]; }

  std::span<const Spill> spills_in(int64_t first_quad, int64_t count) const {
    const auto from = [&](int64_t quad) {
      return std::ranges::lower_bound(spills_, quad, {}, &Spill::quad);
    };
    return {from(first_quad), from(first_quad + count)};
  }

 private:
  void expand(int64_t row) {
    const int64_t elements = product_.x.shape()[1];
    if (x_.dtype() == DType::kInt8) return x_.gather(row * elements, elements, values_.data());
    const auto* codes = x_.read<std::uint8_t>(row * elements, elements);
    expand_nibbles(DType::kInt4, {codes, 0, 1, 1, product_.depth / 2}, values_.data());
  }

  void add_up_groups(int32_t* sums) const {
    for_each_tile(0, product_.depth, product_.weight.group_size, [&](int64_t k, int64_t n) {
      const auto offset = static_cast<int32_t>(-n * product_.zero_point);
      *sums++ = std::accumulate(&values_[k], &values_[k] + n, offset);
    });
  }

  void subtract_zero_point(int64_t row) {
    std::int8_t* values = values_.data();
    std::int8_t* beyond = beyond_.data();
    const int zero_point = product_.zero_point;
    for_each_vector(product_.depth, [=](int64_t k, auto count) {
      const I32 exact = load(values + k, count) - zero_point;
      store(values + k, exact, count);
      store(beyond + k, exact - clamp(exact, -128, 127), count);
    });
    for (int64_t k = 0; k < padded_depth(); k += 8) {
      int32_t quads[2];
      std::memcpy(quads, beyond + k, 8);
      if ((quads[0] | quads[1]) == 0) continue;
      arrange(beyond + k, reinterpret_cast<std::int8_t*>(quads), 8);
      for (int i = 0; i < 2; ++i) {
        if (quads[i] == 0) continue;
        spills_.push_back({static_cast<int32_t>(k / 4 + i), static_cast<int32_t>(row), quads[i]});
      }
    }
  }

  // Copies values in the order in which the panels have the rows of the weight.
  void arrange(const std::int8_t* from, std::int8_t* to, int64_t n) const {
    if (!product_.weight.packed_along_k) {
      std::copy_n(from, n, to);
      return;
    }
    for (int64_t k = 0; k < n; k += 8) {
      unrolled<8>([=](int i) { to[k + i / 2 + i % 2 * 4] = from[k + i]; });
    }
  }

  const Int4Product& product_;
  Reader x_;
  int64_t groups_;
  std::vector<std::int8_t> values_;  // one row, padded with zeros
  std::vector<std::int8_t> beyond_;
  std::vector<std::int8_t> arranged_;
  std::vector<int32_t> group_sums_;
  std::vector<Spill> spills_;
};

// Computes tiles on one thread.
template <class Dot>
class Int4Multiplier {
 public:
  explicit Int4Multiplier(const Int4Product& product)
      : product_(product),
        along_k_(product.weight.packed_along_k),
        rows_(product),
        kernel_(rows_.padded_depth(), product.height),
        integer_bias_(reader_of(product.scaling.integer_bias)),
        epilogue_(product.y, product.scaling) {}

  void run(int64_t first, int64_t last) {
    // As in the int8 product, contiguous rows are taken in wide spans, to follow memory.
    const auto width_of = [&](const RowBlock& block) {
      return along_k_ ? kBlockWidth : (block.rows <= 4 ? 64 : 16) * kBlockWidth;
    };
    const RowBlock* held = nullptr;
    for_each_span(product_.row_blocks, product_.y.shape()[1], first, last, width_of,
                  [&](const Span& span) {
                    if (held != &span.block) rows_.read(span.block, kernel_);
                    held = &span.block;
                    epilogue_.write(span, multiply(span));
                  });
  }

 private:
  static constexpr int64_t kRowsDepth = 128;     // KC where rows are contiguous
  static constexpr int64_t kColumnsDepth = 256;  // and where columns are
  // With AVX-512, one row of x reads each cache line of the weight in four passes. Rows whose pitch
  // is a power of two share a few cache sets, so in a deeper block the lines would not last.
  static constexpr int64_t kLoneRowDepth = kLanes == 16 ? 32 : kRowsDepth;

  // Returns the float totals of a span.
  const float* multiply(const Span& span) {
    const RowBlock& block = span.block;
    const CodeMatrix codes(*block.weight, block.matrix, product_.weight);
    const int64_t depth = product_.depth;
    const int64_t group_size = std::min(product_.weight.group_size, depth);
    const int64_t rows_depth = block.rows == 1 ? kLoneRowDepth : kRowsDepth;
    const int64_t block_depth = along_k_ ? kColumnsDepth : rows_depth;
    auto* sums = sums_.get<int32_t>(span.sums());
    auto* totals = totals_.get<float>(span.sums());
    start(span, sums, totals);

    const int64_t calls = 4 * kernel_.passes();  // of `ahead`, for a quad of a column block
    ThroughWindow ahead;
    if (along_k_) {  // The next span is one run of memory.
      ahead = codes.prefetcher({0, span.column + span.width, depth, kBlockWidth}, calls);
    }
    for (int64_t group = 0; group < rows_.groups(); ++group) {
      const int64_t top = group * group_size;
      for_each_tile(top, top + group_size, block_depth, [&](int64_t k, int64_t n) {
        const auto spills = rows_.spills_in(k / 4, 2 * ceil_div(n, 8));
        const bool is_lone = !along_k_ && block.rows == 1 && spills.empty();
        if (!along_k_) {
          // The K block below comes next, or after the last the top of the next span.
          const bool is_last = k + n == depth;
          ahead = codes.prefetcher(
              {is_last ? 0 : k + n, span.column + (is_last ? span.width : 0), n, span.width},
              is_lone ? 2 : calls);
        }
        for (int64_t offset = 0; offset < span.width; offset += kBlockWidth) {
          multiply_block(codes, {k, span.column + offset, n, kBlockWidth}, is_lone, spills,
                         sums + offset * block.rows, ahead);
        }
      });
      finish_group(span, group, sums, totals);
    }
    return totals;
  }

  void multiply_block(const CodeMatrix& codes, const WeightBlock& block, bool is_lone,
                      std::span<const Int4Rows::Spill> spills, int32_t* sums,
                      ThroughWindow& ahead) {
    const int64_t words = ceil_div(block.depth, 8);
    const Panels panels{panels_, block.k / 4, along_k_ ? 2 * words : quads_of(block.depth)};
    const int64_t padded = along_k_ ? 8 * round_up(words, kLanes) : 4 * panels.count;
    const Window lines = codes.read({block.k, block.column, padded, block.width}, edge_);
    if (is_lone) return multiply_row(lines, panels.first, sums, ahead);
    along_k_ ? int4_panels_of_columns(lines, words, panels_) : int4_panels_of_rows(lines, panels_);
    kernel_.multiply(panels, sums, ahead);
    add_spills(spills, panels, sums);
  }

  // A lone row uses each weight once, so it takes them straight from the decoder's registers.
  void multiply_row(const Window& rows, int64_t first_quad, int32_t* sums, ThroughWindow& ahead) {
    for (int64_t place = 0; place < kBlockWidth; place += kStripWidth) {
      const auto read = [pitch = rows.row_stride, top = rows.data + place / 2](
                            int64_t quad, I32* quads, ThroughWindow& next) {
        unrolled<ceil_div(kStripWidth, 2 * kPanelWidth)>([&](int) { next(); });
        decode_strip(top + 4 * quad * pitch, pitch, quads);
      };
      kernel_.template multiply_tile<1, kStripVectors>(0, first_quad, rows.depth / 4, sums + place,
                                                       ahead, read);
    }
  }

  static void add_spills(std::span<const Int4Rows::Spill> spills, Panels w, int32_t* sums) {
    for (const auto [quad, row, values] : spills) {
      const int32_t* codes = w.data + (quad - w.first) * kPanelWidth;
      for (int64_t place = 0; place < kBlockWidth; place += kLanes) {
        const I32 weights = load(codes + column_offset(place, w.count), Full());
        int32_t* sum = sums + row * kBlockWidth + place;
        store(sum, load(sum, Full()) + dot_products<Dot>(weights, values), Full());
      }
    }
  }

  // Zeroes the sums, and starts the totals at the offset.
  void start(const Span& span, int32_t* sums, float* totals) {
    std::fill_n(sums, span.sums(), 0);
    float offsets[kBlockWidth];
    std::ranges::fill(offsets, kNoOffset);
    for_each_tile(span.column, span.column + span.width, kBlockWidth,
                  [&](int64_t column, int64_t n) {
                    const GroupParameter& offset = product_.weight.offset;
                    if (offset) read_parameter(offset, span.block.group, 0, column, n, offsets);
                    for (int64_t row = 0; row < span.block.rows; ++row) {
                      totals = std::ranges::copy(offsets, totals).out;
                    }
                  });
  }

  // Scales a group's sums, adds them to the totals, and zeroes them again.
  void finish_group(const Span& span, int64_t group, int32_t* sums, float* totals) {
    const RowBlock& block = span.block;
    float scales[kBlockWidth] = {};
    int32_t bias[kBlockWidth] = {};
    for_each_tile(
        span.column, span.column + span.width, kBlockWidth, [&](int64_t column, int64_t n) {
          read_parameter(product_.weight.scale, block.group, group, column, n, scales);
          if (integer_bias_ && group == 0) {
            integer_bias_->gather(block.group * product_.y.shape()[1] + column, n, bias);
          }
          for (int64_t row = 0; row < block.rows;
               ++row, sums += kBlockWidth, totals += kBlockWidth) {
            int32_t permuted[kBlockWidth];
            if (!along_k_) unrolled<kBlockWidth>([&](int i) { permuted[column_at(i)] = sums[i]; });
            const int32_t* in_order = along_k_ ? sums : permuted;
            const I32 excess = kRaisedBy * rows_.group_sum(row, group);
            for (int64_t i = 0; i < kBlockWidth; i += kLanes) {
              const I32 sum =
                  wrapping_add(load(in_order + i, Full()) - excess, load(bias + i, Full()));
              const F32 term = to_float(sum) * load(scales + i, Full());
              store(totals + i, load(totals + i, Full()) + term, Full());
              store(sums + i, I32(0), Full());
            }
          }
        });
  }

  const Int4Product& product_;
  bool along_k_;
  Int4Rows rows_;
  Int8Kernel<Dot> kernel_;
  std::optional<Reader> integer_bias_;
  SpanEpilogue epilogue_;
  Buffer edge_;
  Buffer sums_;
  Buffer totals_;
  alignas(kCacheLine) int32_t panels_[packed_block_size(kColumnsDepth)];
};

}  // namespace

// Computes the tiles [first, last) of a product, which are numbered along N first.
void multiply_int4_tiles(const Int4Product& product, int64_t first, int64_t last) {
  if (cpu::has_dot_product(kIsa)) {
    return Int4Multiplier<NibbleDot>(product).run(first, last);
  }
  Int4Multiplier<NarrowNibbleDot>(product).run(first, last);
}

}  // namespace gemm
FOOTHILL_END_TARGET
