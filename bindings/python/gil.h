// Letting go of the GIL in a process that may be exiting.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <string>

namespace foothill::python {

// Runs body(), which may let go of the GIL. Before 3.14, a Python that is exiting ends any daemon
// thread that asks for the GIL again by unwinding its stack. That would run destructors without the
// GIL, and abort at the first catch-all. So the thread sleeps here until the process is gone, as it
// does in later Pythons.
template <class Body>
auto parked_if_exiting(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

// Wraps a whole bound function in parked_if_exiting, as its arguments may run Python code of their
// own.
template <auto kFunction>
inline constexpr auto kParked = []<class Result, class... Args>(Result (*)(Args...)) {
  return [](Args... args) { return parked_if_exiting([&] { return kFunction(args...); }); };
}(kFunction);

// Other Python threads run while one of these lives.
class GilReleased {
 public:
  GilReleased() = default;
  GilReleased(const GilReleased&) = delete;
  ~GilReleased() {
    parked_if_exiting([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// Warns the caller of an operator's Python function, which lies two frames up.
inline void warn(nanobind::handle category, const std::string& message) {
  if (parked_if_exiting([&] { return PyErr_WarnEx(category.ptr(), message.c_str(), 3); }) != 0) {
    throw nanobind::python_error();
  }
}

}  // namespace foothill::python
