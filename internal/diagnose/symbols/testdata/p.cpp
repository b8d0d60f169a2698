// Members, operators, templates, lambdas and exceptions, with the library's own inlined into them.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop {
namespace {
struct Item {
  virtual ~Item() = default;
  virtual long price() const;
  explicit operator bool() const { return price() > 0; }
  std::string name;
};
long Item::price() const { return std::stol(name); }
} // namespace

template <class T> struct Shelf {
  template <class U> Shelf &operator<<(U &&item) {
    items.push_back(std::forward<U>(item));
    return *this;
  }
  std::vector<T> items;
};

template <class T> typename std::enable_if<std::is_integral<T>::value, T>::type twice(const T &value) {
  if (value > 1000)
    throw std::range_error("too dear");
  return 2 * value;
}
} // namespace shop

int main(int argc, char **argv) {
  shop::Shelf<std::shared_ptr<shop::Item>> shelf;
  std::map<std::string, long> prices;
  std::function<long(long)> dearer = [argc](long price) { return shop::twice(price) + argc; };
  for (int i = 1; i < argc; i++) {
    shelf << std::make_shared<shop::Item>();
    shelf.items.back()->name = argv[i];
  }
  std::sort(shelf.items.begin(), shelf.items.end(), [](const std::shared_ptr<shop::Item> &a, const std::shared_ptr<shop::Item> &b) { return a->name < b->name; });
  for (auto &item : shelf.items)
    if (*item)
      prices[item->name] = dearer(item->price());
  return prices.size();
}
