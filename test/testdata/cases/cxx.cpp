#include "case.h"

#include <coroutine>
#include <map>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#define MISMATCH "alloc-dealloc-mismatch"

template <class T> static T *hidden(T *pointer) { return static_cast<T *>(hide(pointer)); }

struct Base { long a; };
struct Derived : Base { long b[4]; };
struct alignas(128) Aligned { char bytes[128]; };
struct Counted { ~Counted() { use(value); } int value = 1; };

CASE(new_array_overflow, "heap-buffer-overflow") { WRITE(new char[n(13)], 12 + bad); }
CASE(new_nothrow_overflow, "heap-buffer-overflow") { WRITE(new (std::nothrow) int, 3 + bad); }
CASE(new_aligned_overflow, "heap-buffer-overflow") { auto *p = hidden(new Aligned); WRITE(p, 127 + bad); delete p; }
CASE(use_after_delete, "heap-use-after-free") { int *p = hidden(new int); if (bad) delete p; WRITE(p, 0); }
CASE(double_delete_of_array, "double-free") { auto *p = hidden(new Counted[3]); if (bad) delete[] hidden(p); delete[] hidden(p); }
CASE(new_then_free, MISMATCH) { int *p = hidden(new int); bad ? free(p) : delete p; }
CASE(malloc_then_delete, MISMATCH) { int *p = hidden((int *)malloc(4)); bad ? delete p : free(p); }
CASE(new_array_then_delete, MISMATCH) { int *p = hidden(new int[4]); bad ? delete p : delete[] p; }
CASE(delete_through_base, "new-delete-type-mismatch") { Base *p = hidden(bad ? new Derived : new Base); delete p; }
CASE(vector_overflow, "heap-buffer-overflow") { std::vector<int> v(n(5)); use(hidden(v.data())[4 + bad]); }

CASE(vector_reallocated, "heap-use-after-free") {
  std::vector<int> v(n(4));
  int *old = hidden(v.data());
  v.push_back(1);
  READ(bad ? old : v.data(), 0);
}

// libstdc++ is not instrumented, and memory passes both ways.
CASE(standard_library, "heap-use-after-free") {
  std::map<std::string, std::vector<std::string>> index;
  std::stringstream words("one two three a-word-that-is-too-long-for-the-string-itself");
  for (std::string word; words >> word;)
    index[word.substr(0, 1)].push_back(word);
  const char *longest = index["a"][0].c_str();
  if (bad)
    index.clear();
  READ(longest, 0);
}

CASE(dangling_temporary, "stack-use-after-scope") {
  std::string kept = "short";
  const char *p = hidden(std::string("short").c_str());
  READ(bad ? p : kept.c_str(), 0);
}

NOINLINE static void throw_from_depth(int depth, bool by_library) {
  char a[10], b[50];
  hide(a), hide(b);
  if (depth)
    throw_from_depth(depth - 1, by_library);
  else if (by_library)
    std::string(n(1), 'a').insert(n(5), "x");
  else
    throw std::runtime_error("thrown");
  hide(a);
}

NOINLINE static void use_much_stack() {
  char all[8000];
  memset(hide(all), 0, sizeof all);
}

struct UsesStackWhenDestroyed { ~UsesStackWhenDestroyed() { use_much_stack(); } };

CASE(overflow_after_catch, "+stack-buffer-overflow") {
  char a[9];
  for (bool by_library : {false, true}) {
    try {
      UsesStackWhenDestroyed guard;
      throw_from_depth(10, by_library);
    } catch (const std::exception &) {
      use_much_stack();
    }
  }
  WRITE(a, 8 + bad);
}

CASE(caught_by_library, "+stack-buffer-overflow") {
  struct Throwing : std::streambuf { int underflow() override { throw_from_depth(10, false); return 0; } } source;
  char a[9];
  std::istream(&source).get();
  use_much_stack();
  WRITE(a, 8 + bad);
}

CASE(standard_thread, "heap-buffer-overflow") { std::thread([bad] { READ(block(5), 4 + bad); }).join(); }

struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

NOINLINE static Task keep_local(char **out) {
  char local[16] = "";
  *out = hidden(local);
  co_await std::suspend_always{};
  READ(local, 15);
}

CASE(coroutine_frame, "heap-use-after-free") {
  char *local;
  Task task = keep_local(&local);
  bad ? task.handle.destroy() : task.handle.resume();
  READ(local, 0);
}
