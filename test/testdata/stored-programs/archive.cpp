// C++, because a bug's id holds the demangled names of its frames.
namespace parts {
template <typename T> __attribute__((noinline)) T first(volatile T *items) { return items[0]; }
} // namespace parts

extern "C" void in_archive(int bad) {
  int *volatile items = new int[2]();
  if (!bad)
    parts::first(items);
  delete[] items;
  if (bad)
    parts::first(items);
}
