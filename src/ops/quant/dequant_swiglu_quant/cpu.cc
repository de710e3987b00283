// A row of y is activated into the cache, where it waits for its scale and is then encoded.
#include "cpu/row_quantizer.h"
#include "ops/quant/dequant_swiglu_quant/cpu_source.h"

FOOTHILL_BEGIN_TARGET
namespace dequant_swiglu_quant {
namespace {

// Writes n values of t = swiglu(gate, partner) * smooth, and returns the key of the largest
// magnitude.
template <Activation::Kind kKind, class Operand>
FOOTHILL_LOOP int32_t activate_as(Operand gate, Operand partner, Activation activation,
                                  Columns smooth, int64_t n, float* t) {
  I32 high = 0;
  pipeline<2>(
      n, [&](int64_t i, auto count) { return gate.at(i, count); },
      [&](F32 a) { return swish<kKind>(a, activation); },
      [](Swish fraction) { return fraction.value(); },
      [&](int64_t i, auto count, F32 swished) {
        gate.fetch(i);
        partner.fetch(i);
        const F32 v = glu<kKind>(swished, partner.at(i, count), activation) * smooth.at(i, count);
        high = max(high, first(count, magnitude_key(v), 0));
        store(t + i, v, count);
      });
  return max_of_lanes(high);
}

template <class Operand>
int32_t activate(Operand gate, Operand partner, Activation activation, Columns smooth, int64_t n,
                 float* t) {
  using enum Activation::Kind;
  const auto loop = activation.kind == kPlain     ? activate_as<kPlain, Operand>
                    : activation.kind == kClamped ? activate_as<kClamped, Operand>
                                                  : activate_as<kCapped, Operand>;
  return loop(gate, partner, activation, smooth, n, t);
}

// Computes rows of y for one thread. Its tile regions are those of y, and each lies within one
// group.
class Rows {
 public:
  Rows(const Plan& plan, const Call& call)
      : problem_(plan.problem),
        width_(problem_.pairing.y_width),
        tile_(plan.tile),
        gate_(plan, call),
        partner_(plan, call),
        quant_scale_(reader_of(call.input_if_any(kQuantScale))),
        quant_offset_(reader_of(quant_scale_ ? call.input_if_any(kQuantOffset) : nullptr)),
        quantizer_(ScaleRule(problem_.encoding), ScaleMethod::kMultiply, call.output(kY),
                   call.output(kScale), nullptr, width_),
        scale_(call.output(kScale)),
        t_(buffer_.get<float>(plan.batch_rows * tile_)) {}

  void compute(int64_t row, int64_t rows, int64_t group) {
    if (group != kNoGroup && problem_.dynamic) {
      return rows > 1 ? compute_batch({row, rows, 0, width_}, group) : compute_row(row, group);
    }
    group == kNoGroup ? quantizer_.y().clear(row * width_, rows * width_)
                      : compute_static(row, rows, group);
    scale_.clear(row, rows);
  }

 private:
  void compute_row(int64_t row, int64_t group) {
    int32_t high = 0;
    const auto tile_of = [&](int64_t column, int64_t n) {
      high = activate_smoothed({row, 1, column, n}, group);
      return Tile{t_, DType::kFloat32, n, gate_.further_on()};
    };
    quantizer_.quantize_row(row, tile_, tile_of, [&](const Tile&) { return Bounds{high}; });
  }

  void compute_batch(const TileRegion& region, int64_t group) {
    activate_smoothed(region, group);
    quantizer_.quantize_batch(region.row, {t_, DType::kFloat32, region.size()});
  }

  void compute_static(int64_t row, int64_t rows, int64_t group) {
    for_each_tile(0, width_, tile_, [&](int64_t column, int64_t n) {
      const TileRegion region{row, rows, column, n};
      activate_region(region, group, {.value = 1.0f});
      Columns scale = parameter(quant_scale_, region, group, 1.0f);
      if (problem_.zero_scale_is_one && scale.value == 0) scale.value = 1;
      quantizer_.y().divide(region.begin(width_), {t_, DType::kFloat32, region.size()}, scale,
                            parameter(quant_offset_, region, group, kNoOffset));
    });
  }

  Columns parameter(std::optional<Reader>& reader, const TileRegion& region, int64_t group,
                    float absent) const {
    if (!reader) return {.value = absent};
    if (!problem_.per_column) return {.value = reader->at<float>(group)};
    return {reader->read<float>(group * width_ + region.column, region.columns, region.rows)};
  }

  int32_t activate_smoothed(const TileRegion& region, int64_t group) {
    return activate_region(region, group, parameter(quant_scale_, region, group, 1.0f));
  }

  // The usual operands go straight from x into the activation; the others are decoded first.
  int32_t activate_region(const TileRegion& region, int64_t group, Columns smooth) {
    const Pairing& pairing = problem_.pairing;
    const auto apply = [&](auto gate, auto partner) {
      return activate(gate, partner, problem_.activation, smooth, region.size(), t_);
    };
    const auto apply_apart = [&](const TileRegion& both) {
      const auto [gate, partner] = gate_.decode_apart(both, group);
      return apply(gate, partner);
    };
    const bool whole_rows = pairing.block == 0 && region.columns == width_;
    if (pairing.interleaved || (whole_rows && (region.rows > 1 || gate_.scattered()))) {
      return apply_apart({region.row, region.rows, 2 * region.column, 2 * region.columns});
    }
    if (pairing.block > 0 && region.rows > pairing.block) {
      return apply_apart({2 * region.row, 2 * region.rows, 0, width_});
    }
    const auto at = [&](Pairing::Place place) {
      return TileRegion{place.row, region.rows, place.column + region.column, region.columns};
    };
    const TileRegion a = at(pairing.gate(region.row));
    const TileRegion b = at(pairing.partner(region.row));
    if (gate_.dtype() != DType::kInt32) {
      return visit_float(gate_.dtype(), [&]<class T>(T) {
        return apply(gate_.floats<T>(a), partner_.floats<T>(b));
      });
    }
    if (gate_.biased() || region.rows > 1) {
      return apply(gate_.decode(a, group), partner_.decode(b, group));
    }
    return apply(gate_.accumulators(a, group), partner_.accumulators(b, group));
  }

  const Problem& problem_;
  int64_t width_;
  int64_t tile_;
  Source gate_;
  Source partner_;
  std::optional<Reader> quant_scale_;
  std::optional<Reader> quant_offset_;
  RowQuantizer quantizer_;
  Flat scale_;
  Buffer buffer_;
  float* t_;
};

}  // namespace

void run(const Plan& plan, const Call& call) {
  const int64_t block = plan.problem.pairing.block;
  parallel_for(*call.executor, plan.split, [&](int64_t row, int64_t last) {
    Rows rows(plan, call);
    for (GroupCursor groups(plan.problem.groups); row < last;) {
      const int64_t group = groups.group_of(row);
      int64_t end = std::min({row + plan.batch_rows, groups.end_of(row), last});
      if (block > 0) {  // whole blocks, or part of one
        end = row % block == 0 && end - row > block ? end - end % block
                                                    : std::min(end, round_up(row + 1, block));
      }
      rows.compute(row, end - row, group);
      row = end;
    }
  });
}

}  // namespace dequant_swiglu_quant
FOOTHILL_END_TARGET
