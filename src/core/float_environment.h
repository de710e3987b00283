#pragma once

#include <cstdint>

namespace foothill {

// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing, whatever the
// caller had set. <cfenv> cannot set flush-to-zero, and takes as long as a one-token kernel.
class StandardFloats {
 public:
  StandardFloats() : saved_(read()) {
    if ((saved_ & kControls) != kStandard) write(kStandard);
  }
  ~StandardFloats() {
    if ((saved_ & kControls) != kStandard) write(saved_);
  }
  StandardFloats(const StandardFloats&) = delete;
  StandardFloats& operator=(const StandardFloats&) = delete;

 private:
#if defined(__x86_64__)
  using Word = std::uint32_t;  // MXCSR, whose low six bits are status flags
  static constexpr Word kControls = 0xFFC0;
  static constexpr Word kStandard = 0x1F80;
  static Word read() { return __builtin_ia32_stmxcsr(); }
  static void write(Word word) { asm volatile("ldmxcsr %0" : : "m"(word) : "memory"); }
#elif defined(__aarch64__)
  using Word = std::uint64_t;  // FPCR
  static constexpr Word kControls = ~Word{0};
  static constexpr Word kStandard = 0;
  static Word read() {
    Word word = 0;
    asm volatile("mrs %0, fpcr" : "=r"(word));
    return word;
  }
  static void write(Word word) { asm volatile("msr fpcr, %0" : : "r"(word) : "memory"); }
#else
#error "Foothill needs to be taught this architecture's floating-point control register"
#endif

  Word saved_;
};

}  // namespace foothill
