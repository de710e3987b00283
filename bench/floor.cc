// Loops that read and write as many bytes as an operator does, and compute nothing. floor.py
// compiles this for the machine at hand.
#include <cstdint>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace {

#ifdef __AVX512F__
using Vector = __m512i;
void stream(Vector* to, Vector v) { _mm512_stream_si512(to, v); }
#elif defined(__AVX2__)
using Vector = __m256i;
void stream(Vector* to, Vector v) { _mm256_stream_si256(to, v); }
#else
using Vector [[gnu::vector_size(16)]] = std::int64_t;
void stream(Vector* to, Vector v) { *to = v; }
#endif

constexpr std::int64_t kPerLine = 64 / sizeof(Vector);

// Walks kStreams equal parts side by side. Each line that it writes is made from `ratio` lines.
template <int kStreams, bool kStreamed>
void move(const Vector* from, Vector* to, std::int64_t lines, std::int64_t ratio) {
  const std::int64_t part = lines / kStreams * kPerLine;
  for (std::int64_t line = 0; line < part; line += kPerLine) {
    for (int s = 0; s < kStreams; ++s) {
      for (std::int64_t i = s * part + line; i < s * part + line + kPerLine; ++i) {
        Vector v = from[i * ratio];
        for (std::int64_t j = 1; j < ratio; ++j) v ^= from[i * ratio + j];
        kStreamed ? stream(to + i, v) : void(to[i] = v);
      }
    }
  }
}

}  // namespace

extern "C" void move_lines(const Vector* from, Vector* to, std::int64_t lines, std::int64_t ratio,
                           int streams, bool streamed) {
  const auto loop = streams == 1 ? (streamed ? move<1, true> : move<1, false>)
                                 : (streamed ? move<4, true> : move<4, false>);
  loop(from, to, lines, ratio);
}
