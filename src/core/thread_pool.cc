#include "core/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "core/dims.h"
#include "core/immortal.h"
#include "core/text.h"
#include "core/usable_cpus.h"
#include "foothill/error.h"

namespace foothill {
namespace {

constexpr int kMaxThreads = 1024;

// Waking a thread takes about as long as a small task, so workers linger for the next operator.
constexpr std::chrono::microseconds kLinger(100);

using Task = std::function<void(int64_t)>;

// One parallel_for. Each thread starts on its own range of tasks and then helps with the others. So
// it gets the same part of a tensor in call after call, and finds it in its cache.
struct Job {
  const Task& task;
  int64_t count;
  int threads;
  std::vector<std::atomic_flag> taken = std::vector<std::atomic_flag>(count);
  std::atomic_flag failed{};
  std::exception_ptr failure{};

  void drain(int seat) noexcept {
    try {
      const int64_t start = count * seat / threads;
      for (int64_t i = start; i < start + count; ++i) {
        if (!taken[i % count].test() && !taken[i % count].test_and_set()) task(i % count);
      }
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  }
};

class Crew {
 public:
  // The caller works too, and waits only for helpers that have joined in: a slow waker costs
  // nothing.
  void run(Job& job) {
    const int helpers = job.threads - 1;
    const std::unique_lock hired(hired_, std::try_to_lock);
    if (!hired) return job.drain(0);
    grow_to(helpers);
    post(&job, helpers);
    for (int i = 0; i < helpers; ++i) posted_.notify_one();
    job.drain(0);
    post(nullptr, 0);
    while (working_ != 0) std::this_thread::yield();
  }

 private:
  void grow_to(int helpers) {
    try {
      for (; size_ < helpers; ++size_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // The process is at its limit of threads. Those there are will do the work.
    }
  }

  void post(Job* job, int seats) {
    const std::lock_guard lock(mutex_);
    job_ = job;
    seats_ = seats;
  }

  [[noreturn]] void serve() {
    for (;;) {
      const auto bedtime = std::chrono::steady_clock::now() + kLinger;
      while (seats_ == 0 && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return seats_ > 0; });
      Job& job = *job_;
      const int seat = seats_--;
      ++working_;
      lock.unlock();
      job.drain(seat);
      --working_;
    }
  }

  std::mutex hired_;  // held by the caller being served; guards size_
  int size_ = 0;
  std::mutex mutex_;  // guards job_ and changes to seats_
  std::condition_variable posted_;
  Job* job_ = nullptr;
  std::atomic<int> seats_ = 0;
  std::atomic<int> working_ = 0;
};

// The crew is never destroyed, since its threads outlive main. A forked child has none of those
// threads, and may have inherited their locks, so it abandons the crew for a new one.
std::atomic<Crew*> current_crew = nullptr;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { current_crew = nullptr; });

Crew& crew() {
  Crew* current = current_crew;
  if (current != nullptr) return *current;
  auto fresh = std::make_unique<Crew>();
  return current_crew.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

class Pool final : public Executor {
 public:
  int num_threads() const override { return get_num_threads(); }

  void parallel_for(int64_t count, const Task& task) override {
    Job job{task, count, static_cast<int>(std::clamp<int64_t>(count, 1, num_threads()))};
    crew().run(job);
    if (job.failure) std::rethrow_exception(job.failure);
  }
};

int initial_num_threads() {
  const char* variable = std::getenv("FOOTHILL_NUM_THREADS");
  const std::string_view setting = variable != nullptr ? variable : "";
  if (setting.empty()) return std::clamp(usable_cpus(), 1, kMaxThreads);
  int n = 0;
  const char* end = setting.data() + setting.size();
  if (std::from_chars(setting.data(), end, n).ptr != end || n < 1 || n > kMaxThreads) {
    throw Error(Error::Kind::kValue, "foothill", "FOOTHILL_NUM_THREADS",
                concat("must be 1 to ", kMaxThreads, ", got '", setting, "'"));
  }
  return n;
}

std::atomic<int> chosen_num_threads = 0;

}  // namespace

Executor& default_executor() {
  static Pool& pool = immortal(Pool());
  return pool;
}

int get_num_threads() {
  if (int unset = 0; chosen_num_threads == unset) {
    chosen_num_threads.compare_exchange_strong(unset, initial_num_threads());
  }
  return chosen_num_threads;
}

void set_num_threads(int64_t n) {
  if (n < 1 || n > kMaxThreads) {
    throw Error(Error::Kind::kValue, "set_num_threads", "n",
                concat("must be 1 to ", kMaxThreads, ", got ", n));
  }
  chosen_num_threads = static_cast<int>(n);
}

}  // namespace foothill
